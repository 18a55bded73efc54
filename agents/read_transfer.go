package agents

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/internal/line/carrier"
	"github.com/callengine/callengine/internal/template"
)

// maxAddresses bounds how many phones one transfer rings.
const maxAddresses = 10

var (
	sipAddress = regexp.MustCompile(`^sips?:[^\s<>"\x00-\x1f]+$`)
	telAddress = regexp.MustCompile(`^tel:\+?[0-9*#]+$`)
	// telPunctuation is how people space out a number.
	telPunctuation = strings.NewReplacer(" ", "", "-", "", ".", "", "(", "", ")", "")
)

// phoneReader reads the operations that use the phone line, at one place in the file.
type phoneReader struct {
	file  *loader
	where site
}

func (r phoneReader) transfer(value setting) *Transfer {
	s := value.section("a transfer")
	defer s.close()
	t := &Transfer{
		Addresses:   r.addresses(s.require("to", "a sip: or tel: address")),
		Accept:      readKey(s.get("accept")),
		Headers:     r.headers(s.get("headers")),
		RingTimeout: s.get("ring_timeout").duration(30*time.Second, time.Millisecond, 10*time.Minute),
		HoldAudio:   r.file.files.sound(s.get("hold_audio")),
	}
	if len(t.Addresses) > 0 {
		t.To = t.Addresses[0].Source()
	}
	mode := "cold"
	if s.get("accept").given() {
		mode = "warm"
	}
	if t.Warm = s.get("mode").keyword(mode, "cold", "warm") == "warm"; !t.Warm {
		s.refuse("accept", "is pressed after the briefing, and a cold transfer has none; write `mode: warm`, or remove it")
	}
	if t.Summary = r.file.readText(s.get("summary"), r.where); !t.Warm && !t.Summary.IsZero() {
		s.get("summary").warn(codeNoEffect, "`summary` is said to the person before a warm transfer, and this one is cold; add `mode: warm`, or remove it")
	}
	if r.where.agent == nil {
		s.refuse("then", "needs a model, and `on_failure` runs when none answers; remove it")
	} else if then := s.get("then"); then.given() {
		t.Then = r.file.readEdge(then, r.where)
	}
	return t
}

func (r phoneReader) addresses(value setting) (addresses []template.Text) {
	items := value.list()
	if value.given() && len(value.Pairs) == 0 && (len(items) == 0 || len(items) > maxAddresses) {
		value.fail(codeValue, "`to` takes from 1 to %d addresses", maxAddresses)
	}
	for _, item := range items {
		addresses = append(addresses, r.address(item))
	}
	return addresses
}

// address fills one that reads only vars now. Any other is checked when a call has filled it.
func (r phoneReader) address(value setting) template.Text {
	if !value.isText() {
		return template.Text{}
	}
	text := r.file.parseText(value, r.where)
	readsBut := func(roots ...string) bool {
		return slices.ContainsFunc(text.Refs(), func(ref template.Ref) bool { return !slices.Contains(roots, ref.Root) })
	}
	switch {
	case readsBut(template.RootVars, template.RootUserdata, template.RootResult):
		value.fail(codeValue, "`to` may read only `vars`, `userdata` and `result`, so that no caller or model can choose whom to ring; write one transfer for each address, with a `when`")
		return text
	case readsBut(template.RootVars):
		if strings.ContainsAny(value.Text, "?#*") {
			value.fail(codeValue, "an address that a call fills in can have no ?, * or #; send headers with `headers`")
		}
		return text
	}
	address := strings.TrimSpace(text.Fill(&template.Scope{Vars: r.file.team.Vars}))
	if scheme, rest, ok := strings.Cut(address, ":"); ok {
		if scheme = strings.ToLower(scheme); scheme == "tel" {
			rest = telPunctuation.Replace(rest)
		}
		address = scheme + ":" + rest
	}
	if !sipAddress.MatchString(address) && !telAddress.MatchString(address) {
		value.fail(codeValue, "%s is not an address; write one such as \"tel:+15550100\" or \"sip:desk@pbx.example.com\"", quote(address))
	}
	_, query, _ := strings.Cut(address, "?")
	inAddress, _ := url.ParseQuery(query)
	for name := range inAddress {
		if err := carrier.CheckName(name); err != nil {
			value.warn(codeNoEffect, "this address cannot be rung: %v", err)
		}
	}
	return template.Literal(address)
}

func (r phoneReader) headers(value setting) map[string]template.Text {
	headers, taken := map[string]template.Text{}, map[string]bool{}
	for _, e := range value.entries() {
		name := strings.TrimSpace(e.key.Text)
		if err := carrier.CheckName(name); err != nil {
			e.key.fail(codeValue, "%v", err)
		} else if taken[fold(name)] {
			e.key.fail(codeDuplicate, "the header %s is set twice, and letter case does not tell them apart; remove one", quote(name))
		}
		taken[fold(name)], headers[name] = true, r.file.readText(e.value, r.where)
	}
	if len(headers) > carrier.MaxHeaders {
		value.fail(codeValue, "a transfer may have %d headers", carrier.MaxHeaders)
	}
	return headers
}

func (r phoneReader) say(value setting) template.Text {
	if r.where.agent == nil {
		value.fail(codeConflict, "`say` needs a model, and `on_failure` runs when none answers; remove it")
	}
	return r.required(value, "the words to say")
}

func (r phoneReader) press(value setting) template.Text {
	text := r.required(value, `keys in quotes, such as "1#"`)
	if _, err := carrier.Keys(text.Fill(nil)); err != nil {
		value.fail(codeValue, "%v", err)
	}
	return text
}

func (r phoneReader) required(value setting, what string) template.Text {
	if !value.isText() {
		return template.Text{}
	}
	if strings.TrimSpace(value.Text) == "" {
		value.fail(codeValue, "%s is blank; write %s", quote(value.key), what)
	}
	return r.file.readText(value, r.where)
}

// onVoicemail reads the operations that follow a machine's beep.
func (r phoneReader) onVoicemail(value setting) []Operation {
	for _, item := range value.list() {
		if item.Member("handoff") != nil || item.Member("transfer") != nil || item.Member("collect") != nil {
			item.fail(codeConflict, "`on_voicemail` runs when no person has answered, so it takes only `say`, `press`, `http`, `set` and `hang_up`; remove this operation")
			return nil
		}
	}
	return r.file.readOperations(value, r.where)
}

// readKey reads one key of a phone, or 0 for none.
func readKey(value setting) byte {
	if !value.isText() {
		return 0
	}
	key := value.word("")
	if len(key) != 1 || !strings.Contains("0123456789*#", key) {
		value.fail(codeValue, "`%s` cannot be %s; write one key, from \"0\" to \"9\", \"*\" or \"#\"", value.key, quote(value.Text))
		return 0
	}
	return key[0]
}
