package agents

import "time"

func (l *loader) readNumbers(value setting) {
	l.team.numbers = map[string]*Agent{}
	lines := map[string]int{}
	for _, e := range value.entries() {
		if !e.value.given() {
			continue
		}
		number := plainNumber(e.key.Text)
		if line, taken := lines[number]; taken {
			e.key.fail(codeDuplicate, "%s is the same number as the one on line %d; remove one", quote(e.key.Text), line)
		} else if number == "" {
			e.key.fail(codeValue, "%s is not a number; write it as it is dialled, such as \"+15550100\"", quote(e.key.Text))
		}
		lines[number], l.team.numbers[number] = e.key.Line, l.agents.find(e.value, "agent")
	}
}

func (l *loader) readDigit(s *section, where site) byte {
	if where.inOperation {
		s.refuse("digit", "belongs to an entry of `handoffs`: an operation is taken when its list reaches it; remove it")
		return 0
	}
	value := s.get("digit")
	pressed := readKey(value)
	if pressed == 0 {
		return 0
	}
	key := string(pressed)
	notes := l.index.of(where.agent)
	if line, taken := notes.digits[key]; taken {
		value.fail(codeDuplicate, "the key %s already takes the handoff on line %d; choose another", key, line)
	}
	notes.digits[key] = value.Line
	return pressed
}

func (l *loader) readCollect(value setting, where site) *Collect {
	if where.tool == nil {
		value.fail(codeConflict, "`collect` belongs in a tool, so that the agent can first tell the caller what to key in; move it there")
	}
	s := value.section("a `collect`")
	defer s.close()
	return &Collect{
		Into:    s.require("into", "the name under `collected` by which a request reads the digits").name(),
		Max:     s.get("max").integer(32, 1, 64),
		Timeout: s.get("timeout").duration(30*time.Second, time.Millisecond, 10*time.Minute),
	}
}
