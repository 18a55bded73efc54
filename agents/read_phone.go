package agents

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/internal/template"
)

var (
	sipAddress = regexp.MustCompile(`^sips?:[^\s<>"\x00-\x1f]+$`)
	telAddress = regexp.MustCompile(`^tel:\+?[0-9*#]+$`)
	// telPunctuation is how people space out a number.
	telPunctuation = strings.NewReplacer(" ", "", "-", "", ".", "", "(", "", ")", "")
)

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
	if !value.isText() {
		return 0
	}
	key := value.word("")
	if len(key) != 1 || !strings.Contains("0123456789*#", key) {
		value.fail(codeValue, "`digit` cannot be %s; write one key, from \"0\" to \"9\", \"*\" or \"#\"", quote(value.Text))
		return 0
	}
	notes := l.index.of(where.agent)
	if line, taken := notes.digits[key]; taken {
		value.fail(codeDuplicate, "the key %s already takes the handoff on line %d; choose another", key, line)
	}
	notes.digits[key] = value.Line
	return key[0]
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

func (l *loader) readTransfer(value setting, where site) *Transfer {
	s := value.section("a transfer")
	defer s.close()
	t := &Transfer{
		To:          l.readAddress(s.require("to", "a sip: or tel: address"), where),
		Warm:        s.get("mode").keyword("cold", "cold", "warm") == "warm",
		RingTimeout: s.get("ring_timeout").duration(30*time.Second, time.Millisecond, 10*time.Minute),
		HoldAudio:   l.files.sound(s.get("hold_audio")),
	}
	if t.Summary = l.readText(s.get("summary"), where); !t.Warm && !t.Summary.IsZero() {
		s.get("summary").warn(codeNoEffect, "`summary` is said to the person before a warm transfer, and this one is cold; add `mode: warm`, or remove it")
	}
	if where.agent == nil {
		s.refuse("then", "needs a model, and `on_failure` runs when none answers; remove it")
	} else if then := s.get("then"); then.given() {
		t.Then = l.readEdge(then, where)
	}
	return t
}

// readAddress fills the address now, so that no caller or model can choose whom the engine rings.
func (l *loader) readAddress(value setting, where site) string {
	text := l.readText(value, where)
	if text.IsZero() {
		return ""
	}
	if slices.ContainsFunc(text.Refs(), func(ref template.Ref) bool { return ref.Root != template.RootVars }) {
		value.fail(codeValue, "`to` may read only `vars`, so that no caller or model can choose whom to ring; write one transfer for each address, with a `when`")
		return ""
	}
	address := strings.TrimSpace(text.Fill(&template.Scope{Vars: l.team.Vars}))
	if scheme, rest, ok := strings.Cut(address, ":"); ok {
		if scheme = strings.ToLower(scheme); scheme == "tel" {
			rest = telPunctuation.Replace(rest)
		}
		address = scheme + ":" + rest
	}
	if !sipAddress.MatchString(address) && !telAddress.MatchString(address) {
		value.fail(codeValue, "%s is not an address; write one such as \"tel:+15550100\" or \"sip:desk@pbx.example.com\"", quote(address))
	}
	return address
}
