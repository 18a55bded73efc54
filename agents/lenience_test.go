package agents

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/callengine/callengine/internal/template"
)

func loadTool(t *testing.T, keys string) *Tool {
	t.Helper()
	return loadText(t, tool(keys)).Entry.Tools[0]
}

func loadText(t *testing.T, text string) *Team {
	t.Helper()
	path := filepath.Join(t.TempDir(), "team.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	team, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return team
}

func TestNullInASchemaIsLeftOutUnlessItIsData(t *testing.T) {
	tool := loadTool(t, "parameters: {properties: {any: null, enum: {description: null, default: null, enum: [a, null]}, id: {anyOf: [{type: string, title: null}]}}}")
	same(t, "schema", template.Format(tool.Parameters["properties"]), `{"any":{},"enum":{"default":null,"enum":["a",null]},"id":{"anyOf":[{"type":"string"}]}}`)
}

func TestPhoneTimeoutsMayBeUnderASecond(t *testing.T) {
	steps := loadTool(t, "operations: [{collect: {into: pin, timeout: 300ms}}, {transfer: {to: 'tel:1', ring_timeout: 500ms}}]").Operations
	same(t, "timeouts", []time.Duration{steps[0].Collect.Timeout, steps[1].Transfer.RingTimeout}, []time.Duration{300 * time.Millisecond, 500 * time.Millisecond})
}

func TestEmptySettingsAndValuesForARemoteAgentDrawNoComplaint(t *testing.T) {
	team := loadText(t, `agents:
- {name: A, gather: x, handoffs: [{name: B, auto: true, when: fields.x, pass: x, infer: [], on_return: {}}]}
- {name: B, a2a: {url: "https://b.example.com"}, tools: []}`)
	same(t, "warnings", len(team.Warnings), 0)
}
