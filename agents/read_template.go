package agents

import (
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/text/yamlfile"
)

// site is where a template stands, which decides what it may read.
type site struct {
	agent       *Agent // nil in the team's own operations
	tool        *Tool
	inOperation bool
	inRequest   bool
	shared      bool // in the settings of a connection, which no call fills
	afterCall   bool
	collected   []string // by the operations before this one
	fieldsOf    *Agent   // a second agent whose fields may be meant
}

func (s site) roots() []string {
	if s.shared {
		return []string{template.RootEnv, template.RootVars}
	}
	roots := []string{template.RootUserdata, template.RootVars, template.RootSystem}
	if s.agent != nil {
		roots = append(roots, template.RootFields, template.RootMemory)
	}
	if s.inOperation || s.tool != nil {
		roots = append(roots, template.RootArgs)
	}
	if s.inOperation {
		roots = append(roots, template.RootResult, template.RootStatus)
	}
	if s.afterCall {
		roots = append(roots, template.RootRecord)
	}
	if s.inRequest {
		roots = append(roots, template.RootEnv, template.RootCollected)
	}
	return roots
}

// rootHomes says where the roots that are not everywhere can be read.
var rootHomes = map[string]string{
	template.RootFields:    "by an agent",
	template.RootMemory:    "by an agent",
	template.RootArgs:      "in operations and a tool's `message` and `reply`; keep the value with `set`",
	template.RootResult:    "in operations and a tool's `reply`; keep the value with `set`",
	template.RootStatus:    "in operations and a tool's `reply`; keep the value with `set`",
	template.RootCollected: "in the templates of an `http` operation, so that the digits reach nothing else",
	template.RootRecord:    "in `on_end`, once the call is over",
	template.RootEnv:       "in the templates of an `http` operation, so that no key reaches a model; use `vars` for other settings",
}

var systemVars = []string{"session_id", "now", "channel", "from", "to", "agent", "previous_agent", "direction", "call_id", "headers"}

// compiled holds what is costly to compile, by source: anchors repeat it.
type compiled struct {
	conditions map[string]*template.Condition
	values     map[string]template.Value
	badTimes   map[string][]string
	schemas    map[string]*jsonschema.Schema
}

func remember[T any](cache *map[string]T, source string, compile func(string) (T, error)) (T, error) {
	if value, ok := (*cache)[source]; ok {
		return value, nil
	}
	value, err := compile(source)
	if err == nil {
		if *cache == nil {
			*cache = map[string]T{}
		}
		(*cache)[source] = value
	}
	return value, err
}

// readText reads a template. A blank one counts as left out.
func (l *loader) readText(s setting, where site) template.Text {
	if !s.isText() || strings.TrimSpace(s.Text) == "" {
		return template.Text{}
	}
	return l.parseText(s, where)
}

func (l *loader) parseText(s setting, where site) template.Text {
	text, err := template.ParseText(s.Text)
	if err != nil {
		s.fail(codeTemplate, "%v", err)
	}
	l.checkRefs(s, codeTemplate, text.Refs(), where)
	return text
}

func (l *loader) readCondition(s setting, where site) *template.Condition {
	if !isExpression(s) {
		return nil
	}
	condition, err := remember(&l.compiled.conditions, strings.TrimSpace(s.Text), template.ParseCondition)
	if err != nil {
		s.fail(codeExpression, "%v", err)
	}
	l.checkExpression(s, condition.Refs(), where)
	return condition
}

var templateInExpression = regexp.MustCompile(`\{\{\s*\w+[.\w]*\s*\}\}`)

func isExpression(s setting) bool {
	switch {
	case !s.isText():
	case strings.TrimSpace(s.Text) == "":
		s.fail(codeExpression, "%s is blank; write an expression such as result.overdue, or leave it out", quote(s.key))
	case templateInExpression.MatchString(s.Text):
		s.fail(codeExpression, "%s is an expression, not a template; name values without the {{ }}", quote(s.key))
	default:
		return true
	}
	return false
}

// readValue reads any value, with templates and {expr: …} anywhere inside it.
func (l *loader) readValue(s setting, where site) template.Value {
	if !s.given() {
		return template.Value{}
	}
	inner := func(key string, value *node) template.Value {
		if value.Kind == yamlfile.Null {
			return template.Constant(nil)
		}
		return l.readValue(s.at(key, value), where)
	}
	switch {
	case s.Kind == yamlfile.List:
		items := make([]template.Value, len(s.Items))
		for i, item := range s.Items {
			items[i] = inner(s.key, item)
		}
		return template.List(items)
	case s.Kind == yamlfile.Map && len(s.Pairs) == 1 && s.Member("expr") != nil:
		return l.readExpr(setting{node: s.Member("expr"), key: "expr", report: l.report}, where)
	case s.Kind == yamlfile.Map:
		members := make(map[string]template.Value, len(s.Pairs))
		for _, p := range s.Pairs {
			warnOfTemplate(s.at(p.Key.Text, p.Key))
			members[p.Key.Text] = inner(p.Key.Text, p.Value)
		}
		return template.Object(members)
	}
	if _, isString := s.Data().(string); isString {
		return template.FromText(l.parseText(s, where))
	}
	return template.Constant(s.Data())
}

func (l *loader) readExpr(s setting, where site) template.Value {
	if s.Kind == yamlfile.Null {
		s.fail(codeExpression, "`expr` is blank; write an expression such as userdata.attempts + 1")
		return template.Value{}
	}
	if !isExpression(s) {
		return template.Value{}
	}
	value, err := remember(&l.compiled.values, strings.TrimSpace(s.Text), template.ParseExpr)
	if err != nil {
		s.fail(codeExpression, "%v", err)
	}
	l.checkExpression(s, value.Refs(), where)
	return value
}

func (l *loader) checkExpression(s setting, refs []template.Ref, where site) {
	where.inRequest = false // an expression never reads the environment
	l.checkRefs(s, codeExpression, refs, where)
	faults, _ := remember(&l.compiled.badTimes, s.Text, func(source string) ([]string, error) {
		return template.BadTimes(source, l.team.Vars), nil
	})
	for _, fault := range faults {
		s.warn(codeTime, "this expression would fail in a call: %s", fault)
	}
}

func (l *loader) checkRefs(s setting, code string, refs []template.Ref, where site) {
	roots := where.roots()
	for _, ref := range refs {
		switch {
		case ref.Root == template.RootCollected && where.inRequest && (len(ref.Path) != 1 || !slices.Contains(where.collected, ref.Path[0])):
			s.fail(code, "%s is not collected by an earlier operation of this tool; add a `collect` with that `into`", quote(ref.String()))
		case where.afterCall && ref.Root == template.RootSystem && len(ref.Path) > 0 && ref.Path[0] == "headers":
			s.fail(code, "%s can be read only during the call; keep the value with `set`", quote(ref.String()))
		case slices.Contains(roots, ref.Root):
			l.checkPath(s, code, ref)
			l.index.use(use{ref: ref, at: s.node, site: where})
		case where.shared:
			s.fail(code, "%s cannot be read here: all calls share a model, an MCP server or a webhook, so its settings read only `env` and `vars`", quote(ref.String()))
		case rootHomes[ref.Root] != "":
			s.fail(code, "%s can be read only %s", quote(ref.String()), rootHomes[ref.Root])
		case len(ref.Path) == 0 && l.nearest(ref.Root, roots) == "" && code == codeExpression:
			s.fail(code, "%s is not a value; put text in quotes, or start with one of: %s", quote(ref.Root), strings.Join(roots, ", "))
		default:
			s.fail(code, "%s starts with an unknown root; %s", quote(ref.String()), l.suggest(ref.Root, roots))
		}
	}
}

// checkPath checks the keys that are known before any call.
func (l *loader) checkPath(s setting, code string, ref template.Ref) {
	switch {
	case ref.Root == template.RootEnv && len(ref.Path) != 1:
		s.fail(code, "%s must name one environment variable, as in {{env.CRM_TOKEN}}", quote(ref.String()))
	case len(ref.Path) == 0:
	case ref.Root == template.RootStatus:
		s.fail(code, "%s does not exist: `status` is a number, and the reply's body is `result`", quote(ref.String()))
	case ref.Root == template.RootSystem && !slices.Contains(systemVars, ref.Path[0]):
		s.fail(code, "%s does not exist; %s", quote(ref.String()), l.suggest(ref.Path[0], systemVars))
	case ref.Root == template.RootSystem && ref.Path[0] == "headers" && len(ref.Path) > 1 && ref.Path[1] != strings.ToLower(ref.Path[1]):
		s.fail(code, "%s is always empty, since headers go by their names in lower case; write %s", quote(ref.String()), strings.ToLower(ref.Path[1]))
	case ref.Root == template.RootRecord && !slices.Contains(recordKeys, ref.Path[0]):
		s.fail(code, "%s does not exist; %s", quote(ref.String()), l.suggest(ref.Path[0], recordKeys))
	case ref.Root == template.RootMemory:
		l.checkMemoryDeclared(s, code, ref.Path[0])
	case ref.Root == template.RootVars:
		within := l.team.Vars
		for _, key := range ref.Path {
			value, ok := within[key]
			if !ok {
				s.fail(code, "%s is not in `vars`; %s", quote(ref.String()), suggestKey(l.report, key, within))
			}
			if within, ok = value.(map[string]any); !ok {
				return
			}
		}
	}
}

func (l *loader) checkMemoryDeclared(s setting, code, name string) bool {
	_, declared := l.team.Memory[name]
	if !declared {
		s.fail(code, "%s is not in the team's `memory`; %s", quote(name), suggestKey(l.report, name, l.team.Memory))
	}
	return declared
}
