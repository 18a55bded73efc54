package agents

import (
	"fmt"
	"strings"
	"testing"
)

// problemCase is a file with one problem, which must be reported at the ▸.
type problemCase struct{ text, code, says string }

func top(keys string) string   { return keys + "\nagents: [{name: A}]" }
func model(keys string) string { return top("models: {m: {" + keys + "}}") }
func agent(keys string) string { return "agents:\n- name: A\n  " + keys }
func field(keys string) string { return agent("gather: [{name: f, " + keys + "}]") }
func tool(keys string) string  { return agent("tools: [{name: t, " + keys + "}]") }
func step(keys string) string  { return pairOf("on_enter: [" + keys + "]") }
func edge(keys string) string  { return pairOf("handoffs: [{name: B, description: d, " + keys + "}]") }

func pairOf(keys string) string {
	return "memory: {mine: {owner: A}, theirs: {owner: B}}\nagents:\n- name: A\n  gather: [policy]\n  " + keys + "\n- name: B\n  gather: [claim]\n"
}

const secret = "sk-proj-abc123"

var errorCases = []problemCase{
	{"▸", codeMissingKey, "empty"},
	{"▸- a", codeValue, "mapping"},
	{"▸vars: {}", codeMissingKey, "`agents`"},
	{"agents: ▸[]", codeMissingKey, "at least one"},
	{"agents: ▸{A: {}}", codeValue, "with - before"},
	{"agents:\n▸\t- name: A", codeSyntax, "not tabs"},
	{agent("greeting: Note▸: this"), codeSyntax, "in quotes"},
	{agent("greeting: ▸{{vars.x}}"), codeSyntax, "in quotes"},
	{agent("greeting: {{vars.x}} ▸here"), codeSyntax, "template in quotes"},
	{"agents: [{name: A, greeting: Hi ▸{{vars.x}}}]", codeSyntax, "template in quotes"},
	{agent("greeting: ▸\"Hi\n  voice: ash"), codeSyntax, "close the quote"},
	{agent("greeting: caf▸\xe9"), codeSyntax, "UTF-8"},
	{agent("▸voice:ash\n  private: true"), codeSyntax, "space after the colon"},
	{"▸entry:\u00a0A\nagents: [{name: A}]", codeSyntax, "no-break space"},
	{"▸```yaml\nagents: [{name: A}]\n```", codeSyntax, "remove the ```"},
	{"{\"agents\": [{\"name\": \"A\"}],\n  ▸// shared\n  \"vars\": {}}", codeSyntax, "starts with #"},
	{"▸// the team\nagents: [{name: A}]", codeSyntax, "starts with #"},
	{agent("▸name: B"), codeDuplicate, "line 2"},
	{"agents: [{name: A}]\n---\n▸agents: []", codeSyntax, "second YAML document"},
	{agent("on_enter:\n  - when: ▸!result.ok\n    hang_up: true"), codeSyntax, "starts with !"},
	{top("▸Entry: A"), codeUnknownKey, `"entry"`},
	{top("entry: ▸Z"), codeUnknownName, "A"},
	{top("limits: {handoff_timeout: ▸5}"), codeValue, "5s or 5ms"},
	{top("limits: {handoff_timeout: ▸0s}"), codeValue, "from 1ms"},
	{top("limits: {max_handoffs: ▸2.5}"), codeValue, "whole number"},
	{top("memory: {m: ▸{default: 1}}"), codeMissingKey, "`owner`"},
	{top("on_failure: [{handoff: ▸A}]"), codeConflict, "fallback"},
	{top("on_failure: [{set: {▸x: 1}}]"), codeValue, "userdata.x"},
	{"agents: [{name: A}, {name: ▸' a'}]", codeDuplicate, "same name"},
	{"agents: [▸{voice: ash}]", codeMissingKey, "`name`"},

	{top("numbers: {'+1 555': ▸Nobody}"), codeUnknownName, "Nobody"},
	{top("numbers: {'+1 555': A, ▸'1555': A}"), codeDuplicate, "same number"},
	{top("on_end: [▸hang_up]"), codeConflict, "only `http` and `set`"},
	{top("on_end: [▸{handoff: A}]"), codeConflict, "only `http` and `set`"},
	{top("on_end: [{http: {url: 'https://x.example', body: ▸'{{record.transcipt}}'}}]"), codeTemplate, `"transcript"`},
	{agent("greeting: ▸'{{record.reason}}'"), codeTemplate, "in `on_end`"},
	{model("provider: openai, prices: {text_in: ▸$4}"), codeValue, "currency"},
	{model("provider: openai, prices: {text_in: ▸-1}"), codeValue, "million"},
	{model("provider: openai, prices: {text_in: ▸NaN}"), codeValue, "million"},
	{model("provider: openai, prices: {▸txt_in: 4}"), codeUnknownKey, "text_in"},
	{agent("mcp: [▸{url: 'https://x.example'}]"), codeMissingKey, "`tools`"},
	{agent("mcp: [{url: 'https://x.example', tools: ▸[]}]"), codeMissingKey, "empty"},
	{agent("mcp: [{url: 'https://x.example', tools: [▸'*']}]"), codeToolName, "name each one"},
	{agent("mcp: [{url: 'https://x.example', tools: [a], headers: {X-Ssn: ▸'{{userdata.ssn}}'}}]"), codeTemplate, "only `env` and `vars`"},
	{agent("tools: [{name: a}]\n  mcp: [{url: 'https://x.example', tools: [▸a]}]"), codeToolName, "both give"},
	{agent("a2a: {url: 'https://x.example'}\n  mcp: ▸[{url: 'https://x.example', tools: [a]}]"), codeConflict, "remote agent"},
	{agent("a2a: ▸{}"), codeMissingKey, "`url`"},
	{agent("a2a: {url: ▸'localhost:9000'}"), codeValue, "http://"},
	{agent("a2a: {url: ▸'https://me:" + secret + "@x.example'}"), codeSecret, "token_env"},
	{agent("a2a: {url: 'https://x.example', token_env: ▸" + secret + "}"), codeSecret, "bare name"},
	{agent("a2a: {url: 'https://x.example'}\n  tools: ▸[{name: t}]"), codeConflict, "remote agent"},
	{agent("conversation: ▸summary"), codeValue, "{context: summary}"},
	{agent("conversation: {context: ▸sumary}"), codeValue, "summary"},
	{edge("digit: ▸12"), codeValue, "one key"},
	{step("{collect: ▸{into: card}}"), codeConflict, "belongs in a tool"},
	{step("{http: {url: ▸'https://x.example/{{collected.card}}'}}"), codeTemplate, "not collected"},
	{step("{set: {userdata.card: ▸'{{collected.card}}'}}"), codeTemplate, "reach nothing else"},
	{step("{transfer: {to: ▸x}}"), codeValue, "not an address"},
	{step("{transfer: {to: ▸'tel:{{fields.policy}}'}}"), codeValue, "only `vars`"},
	{tool("operations: [{transfer: {to: ['tel:1', ▸'{{args.number}}']}}]"), codeValue, "only `vars`"},
	{step("{transfer: {to: ▸'{{system_vars.headers.x-to}}'}}"), codeValue, "only `vars`"},
	{step("{transfer: {to: ▸'sip:a@b?X-Id={{userdata.id}}'}}"), codeValue, "`headers`"},
	{step("{transfer: {to: ▸[]}}"), codeValue, "from 1 to 10"},
	{step("{transfer: {to: 'tel:1', headers: {▸Route: x}}}"), codeValue, "User-to-User"},
	{step("{transfer: {to: 'tel:1', headers: {X-A: a, ▸x-a: b}}}"), codeDuplicate, "twice"},
	{step("{transfer: {to: 'tel:1', mode: cold, accept: ▸1}}"), codeConflict, "mode: warm"},
	{step("{transfer: {to: 'tel:1', accept: ▸12}}"), codeValue, "one key"},
	{step("{press: ▸one}"), codeValue, "keys"},
	{step("{say: ▸' '}"), codeValue, "blank"},
	{step("{set: {policy: 1}, optional: ▸true}"), codeConflict, "`http`"},
	{step("{say: ▸'{{system_vars.headers.X-Id}}'}"), codeTemplate, "x-id"},
	{pairOf("on_voicemail: [▸{handoff: B}]"), codeConflict, "no person"},
	{top("on_failure: [{say: ▸Sorry}]"), codeConflict, "needs a model"},
	{top("on_end: [{set: {userdata.id: ▸'{{system_vars.headers.x-id}}'}}]"), codeTemplate, "during the call"},
	{model("provider: ▸google"), codeValue, "gemini"},
	{model("provider: cascade, stt: ▸{}, llm: {model: m}, tts: {model: m}"), codeMissingKey, "model"},
	{model("provider: cascade, stt: ▸whisper, llm: {model: m}, tts: {model: m}"), codeValue, "mapping"},
	{model("provider: cascade, stt: {model: m, url: ▸ws://a/v1}, llm: {model: m}, tts: {model: m}"), codeValue, "http://"},
	{model("provider: cascade, stt: {model: m, url: ▸'http://a/v1#v=1'}, llm: {model: m}, tts: {model: m}"), codeValue, "base"},
	{model("provider: cascade, stt: {model: m, ▸api_key: x}, llm: {model: m}, tts: {model: m}"), codeSecret, "api_key_env"},
	{model("provider: cascade, stt: {model: m}, llm: {model: m}, tts: ▸nobody"), codeUnknownName, "nobody"},
	{"models: {a: {provider: cascade, stt: {model: m}, llm: {model: m}, tts: ▸a}}\nagents: [{name: A}]", codeValue, "realtime"},

	{model("provider: ▸opnai"), codeValue, `"openai"`},
	{model("provider: openai, ▸api_key: " + secret), codeSecret, "api_key_env"},
	{model("provider: openai, api_key_env: ▸" + secret), codeSecret, "bare name"},
	{model("provider: openai, url: ▸'wss://h/?api-key=" + secret + "'"), codeSecret, "api_key_env"},
	{model("provider: openai, url: ▸https://h/" + secret), codeValue, "wss://"},
	{model("provider: openai, fallback: ▸m"), codeValue, "leads back"},
	{"models: {m: {provider: openai, fallback: n}, n: {provider: openai, fallback: ▸m}}\nagents: [{name: A, model: m}]", codeValue, "leads back"},
	{"models: {m: {provider: openai}, n: {provider: scripted}}\nagents: [▸{name: A}]", codeMissingKey, "several"},
	{top("turns: {detector: ▸silero}"), codeValue, "loudness"},
	{agent("turns: {detector: ▸voice}"), codeConflict, "the team's `turns`"},
	{top("turns: {pause: ▸500}"), codeValue, "500ms"},
	{top("turns: {pause: ▸500s}"), codeValue, "to 10s"},
	{top("turns: {pause: 1s, patience: ▸900ms}"), codeConflict, "below `pause` (1s)"},
	{"turns: {pause: 2s}\n" + agent("turns: {patience: ▸1s}"), codeConflict, "below `pause` (2s)"},
	{top("turns: {check_after: ▸0}"), codeValue, "`never`"},
	{top("turns: {▸interruptable: false}"), codeUnknownKey, `"interruptible"`},
	{top("wait_audio: ▸absent.wav"), codeFile, "relative to the team file"},
	{top("limits: {model_wait: ▸1h}"), codeValue, "to 10m"},
	{tool("message: ▸'{{result.x}}'"), codeTemplate, "operations"},
	{tool("message_audio: ▸faq.md"), codeFile, "WAV"},
	{model("provider: openai, api_key_file: ▸" + secret), codeSecret, "path"},
	{model("provider: openai, api_key_file: ▸~/key"), codeValue, "whole path"},
	{model("provider: openai, api_key_file: key, api_key_env: ▸KEY"), codeConflict, "keep one"},
	{model("provider: openai, auth: ▸basic"), codeValue, "bearer"},
	{model("provider: openai, headers: {▸sec-websocket-key: x}"), codeConflict, "connection"},
	{model("provider: openai, headers: {▸OpenAI-Beta: realtime=v1}"), codeConflict, "beta"},
	{model("provider: openai, headers: {api-key: ▸abc}"), codeSecret, "{{env.NAME}}"},
	{model("provider: openai, headers: {X-Gateway: ▸" + secret + "}"), codeSecret, "{{env.NAME}}"},
	{model("provider: openai, headers: {X-Project: ▸'${PROJECT}'}"), codeTemplate, "{{env.NAME}}"},
	{model("provider: openai, headers: {X-User: ▸'{{userdata.id}}'}"), codeTemplate, "only `env` and `vars`"},
	{model("provider: openai, options: {audio: {input: {▸turn_detection: null}}}"), codeConflict, "`turns`"},
	{model("provider: openai, options: {audio: {input: {▸transcription: null}}}"), codeConflict, "transcripts"},
	{model("provider: openai, options: {▸audio: null}"), codeConflict, "make it a mapping"},
	{model("provider: openai, options: {▸reasoning.effort: low}"), codeValue, "nest it"},
	{model("provider: openai, options: {▸api_key: " + secret + "}"), codeSecret, "api_key_env"},
	{model("provider: xai, options: {▸turn_detection: {type: server_vad}}"), codeConflict, "`turns`"},
	{model("provider: gemini, options: {generationConfig: {▸responseModalities: [TEXT]}}"), codeConflict, "form"},
	{model("provider: gemini, options: {▸system_instruction: x}"), codeConflict, "`instructions`"},
	{model("provider: cascade, stt: {model: m, options: {▸response_format: srt}}, llm: {model: m}, tts: {model: m}"), codeConflict, "form"},
	{model("provider: cascade, stt: {model: m}, llm: {model: m, options: {▸stream: false}}, tts: {model: m}"), codeConflict, "form"},
	{model("provider: cascade, stt: {model: m}, llm: {model: m}, tts: {model: m, options: {▸voice: x}}"), codeConflict, "`voice`"},
	{top("summaries: {model: m, options: {▸messages: []}}"), codeConflict, "conversation"},
	{agent("ignore_warnings: [▸PASS_NOT_USD]"), codeValue, `"PASS_NOT_USED"`},
	{top("ignore_warnings: ▸UNKNOWN_KEY"), codeValue, "not the code of a warning"},
	{model("provider: cascade, stt: {model: m}, llm: {model: m}, tts: ▸[a]"), codeValue, "mapping"},
	{top("models: {m: ▸openai}"), codeValue, "mapping"},
	{model("provider: openai, options: {temperature: ▸.6}"), codeValue, "as 0.6"},
	{model("provider: openai, options: {temperature: 0,▸6}"), codeValue, "no comma"},
	{model("provider: openai, options: {parallel_tool_calls: ▸no}"), codeValue, "true or false"},
	{top("turns:\n  ▸pause:\u00a01s"), codeSyntax, "no-break space"},
	{"▸// the team\n{\n \"agents\": []\n}", codeSyntax, "starts with #"},
	{agent("voice: {▸mian: ash}"), codeUnknownName, `"main"`},
	{agent("language: ▸English"), codeValue, "language code"},
	{agent("private: ▸maybe"), codeValue, "true or false"},
	{agent("knowledge: [▸absent.md]"), codeFile, "relative to the team file"},
	{agent("knowledge: [▸.]"), codeFile, "regular file"},
	{agent("knowledge: [▸latin1.txt]"), codeFile, "UTF-8"},

	{agent("greeting: ▸Hi {{user_data.name}}"), codeTemplate, `"userdata"`},
	{agent("greeting: ▸Hi {{name}}"), codeTemplate, "userdata"},
	{agent("greeting: ▸Hi {{userdata.name"), codeTemplate, "never closed"},
	{agent("greeting: ▸Hi {{userdata.name | upper}}"), codeTemplate, "expr"},
	{agent("greeting: ▸Hi {{env.KEY}}"), codeTemplate, "`http`"},
	{agent("greeting: ▸Hi {{args.id}}"), codeTemplate, "operations"},
	{agent("greeting: ▸Hi {{system_vars.form}}"), codeTemplate, `"from"`},
	{agent("greeting: ▸Hi {{memory.x}}"), codeTemplate, "`memory`"},
	{"vars: {a: {company: x}}\n" + agent("greeting: ▸Hi {{vars.a.compnay}}"), codeTemplate, `"company"`},

	{field("pattern: ▸'(?=a)'"), codeValue, "RE2"},
	{field("type: ▸text"), codeValue, "string"},
	{field("type: integer, enum: [1, ▸two]"), codeValue, "never be accepted"},
	{field("satisfied_by: [▸user]"), codeValue, "caller"},
	{agent("gather: [f, ▸f]"), codeDuplicate, "already gathered"},

	{agent("tools: [{name: ▸look up}]"), codeToolName, "A-Z"},
	{agent("tools: [{name: t}, {name: ▸t}]"), codeToolName, "both give"},
	{pairOf("tools: [{name: ▸save_fields}]"), codeToolName, "`gather`"},
	{tool("parameters: {type: ▸string}"), codeValue, "always an object"},
	{tool("parameters: {▸id: {type: string}}"), codeUnknownKey, "`properties`"},
	{tool("parameters: {▸requird: [id]}"), codeUnknownKey, `"required"`},
	{tool("parameters: {properties: {id: {type: ▸str}}}"), codeValue, "properties.id.type"},
	{tool("parameters: ▸{$ref: 'faq.md'}"), codeValue, "within it"},
	{tool("reply: ▸'{{env.KEY}}'"), codeTemplate, "`http`"},

	{step("▸{when: 'true'}"), codeMissingKey, "does nothing"},
	{step("▸{hang_up: true, set: {x: 1}}"), codeConflict, "set and hang_up"},
	{step("{▸htp: {}}"), codeUnknownKey, `"http"`},
	{step("{set: ▸{x: null}}"), codeValue, "sets nothing"},
	{step("{set: {▸vars.x: 1}}"), codeValue, "userdata"},
	{step("{set: {▸memory.min: 1}}"), codeUnknownName, `"mine"`},
	{step("{set: {x: 1, ▸fields.x: 2}}"), codeDuplicate, "fields.x"},
	{step("{when: ▸status = 200, hang_up: true}"), codeExpression, "compare with =="},
	{step("{when: ▸status AND result, hang_up: true}"), codeExpression, "lower case"},
	{step("{set: {x: {expr: ▸1 +}}}"), codeExpression, "not a valid expression"},
	{step("{when: ▸'{{result.ok}}', hang_up: true}"), codeExpression, "without the"},
	{step("{when: ▸result.tier == gold, hang_up: true}"), codeExpression, "in quotes"},
	{step("{when: ▸$env.x, hang_up: true}"), codeExpression, "unknown root"},
	{step("{when: ▸empty(result), hang_up: true}"), codeExpression, "not a function"},
	{step("{http: {url: 'http://h', body: {expr: ▸env.KEY}}}"), codeExpression, "templates of"},
	{step("{http: {url: ▸'https://{{args.host}}/x'}}"), codeTemplate, "only vars and env"},
	{step("{http: {url: ▸crm.example.com/x}}"), codeTemplate, "http://"},
	{step("{http: {url: ▸'{{vars.absent}}/x'}}"), codeTemplate, "`vars`"},
	{step("{http: {url: 'http://h', method: ▸fetch}}"), codeValue, "patch"},
	{step("{http: {url: 'http://h', headers: {Host: ▸'{{userdata.h}}'}}}"), codeTemplate, "only vars and env"},
	{step("{http: {url: 'http://h', headers: {▸Authorization:Bearer " + secret + "}}}"), codeValue, "space after"},
	{step("{handoff: ▸{name: B, context: summary}}"), codeMissingKey, "`summary`"},
	{step("{handoff: {name: B, infer: ▸[claim]}}"), codeConflict, "no model calls"},
	{step("{handoff: {name: B, auto: ▸true}}"), codeConflict, "`handoffs`"},

	{pairOf("handoffs: [▸{name: B}]"), codeMissingKey, "`description`"},
	{pairOf("handoffs: [▸{name: B, description: ' '}]"), codeMissingKey, "`description`"},
	{pairOf("handoffs: [▸{name: B, auto: true}]"), codeMissingKey, "`when`"},
	{pairOf("handoffs: [▸{name: B, auto: true, when: 'true', context: summary}]"), codeMissingKey, "`summary`"},
	{edge("▸refunds and payments"), codeUnknownKey, "commas in quotes"},
	{edge("context: ▸sumary, recent_turns: 2, summary_prompt: p"), codeValue, `"summary"`},
	{edge("recent_turns: ▸2"), codeConflict, "transcript"},
	{edge("context: none, recent_turns: ▸0"), codeValue, "1 to 10"},
	{edge("context: summary, recent_turns: ▸11"), codeValue, "1 to 10"},
	{edge("context: none, summary_prompt: ▸p"), codeConflict, "only under"},
	{edge("context: summary, summary: s, summary_prompt: ▸p"), codeConflict, "keep one"},
	{edge("context: summary, infer: [▸summary]"), codeConflict, "already has"},
	{edge("summary: ▸'{{result.x}}'"), codeTemplate, "operations"},
	{edge("message_audio: ▸faq.md"), codeFile, "WAV"},
	{edge("pass: [▸userdata.tier]"), codeValue, "no prefix"},
	{edge("on_return: ▸{clear: [policy]}"), codeConflict, "`return: true`"},
	{edge("grants: [{path: ▸min}]"), codeGrant, `"mine"`},
	{edge("grants: [▸{path: theirs}]"), codeGrant, `belongs to "B"`},
	{edge("grants: [{path: mine, access: ▸write}]"), codeGrantAccess, "readwrite"},
	{edge("grants: [{path: mine}]") + "  handoffs: [{name: A, description: d, grants: [▸{path: mine, access: readwrite}]}]", codeGrantAccess, "only read"},

	{pairOf("tools: [{name: handoff_to_b}]\n  handoffs: [{name: ▸B, description: d}]"), codeToolName, `"B" and the tool "handoff_to_b" (line 5)`},
	{pairOf("handoffs: [{name: a-b, agent: B, description: d}, {name: ▸A B, agent: B, description: d}]"), codeToolName, `"A B" and the handoff "a-b"`},
	{pairOf("handoffs: [{name: ▸" + strings.Repeat("x", 54) + ", agent: B, description: d}]"), codeToolName, "65 characters"},
	{pairOf("handoffs: [▸{name: B, description: d, return: true}]") + "  tools: [{name: handoff_to_a}]", codeToolName, `the return to "A"`},
}

var warningCases = []problemCase{
	{edge("pass: [▸polcy]"), codePassUnsupplied, `did you mean "policy"`},
	{edge("pass: [▸policy]"), codePassUnused, `"B" never uses`},
	{edge("infer: [▸claims]"), codePassUnused, `did you mean "claim"`},
	{edge("return: true, on_return: {map: {▸clam: policy}}"), codeUnknownField, `map from; did you mean "claim"`},
	{edge("return: true, on_return: {map: {claim: ▸other}}"), codeUnknownField, "map to"},
	{edge("when: ▸fields.polcy != nil"), codeUnknownField, `"policy"`},
	{edge("when: ▸memory.theirs"), codeMemoryAccess, "never read"},
	{step("{set: {▸memory.theirs: 1}}, {handoff: B}"), codeMemoryAccess, "never write"},
	{step("{handoff: B}, ▸{set: {x: 1}}"), codeNoEffect, "never runs"},
	{tool("parameters: {properties: {name: {}}}, reply: ▸'{{args.nmae}}'"), codeUnknownArgument, `"name"`},
	{"agents: [{name: A}, ▸{name: B, handoffs: [{name: A, description: d}]}]", codeUnreachableAgent, `to "B"`},
	{agent("voice: ▸marine"), codeMisspelt, `"marin"`},
	{agent("voice: ▸puck"), codeForeignVoice, "a voice of Gemini's"},
	{"models: {m: {provider: gemini}}\n" + agent("voice: ▸marin"), codeForeignVoice, "such as Puck"},
	{"models: {m: {provider: gemini}}\n" + agent("voice: ▸Pcuk"), codeMisspelt, `"Puck"`},
	{"models: {m: {provider: openai, url: 'wss://a.openai.azure.com/x', model: mine}}\n" + agent("voice: ▸eve"), codeForeignVoice, "xAI's"},
	{"models: {m: {provider: cascade, stt: {model: m}, llm: {model: m}, tts: x}, x: {provider: xai}}\n" + agent("model: m\n  voice: ▸marin"), codeForeignVoice, "such as eve"},
	{"agents: [▸{name: A, knowledge: faq.md, instructions: " + strings.Repeat("x", 4*16_384) + "}]", codeTooLong, "limit of 16384"},
	{model("provider: openai, model: ▸gpt-realtime-2025-08-28"), codeShutdown, "2027-01-20; use gpt-realtime-2.1"},
	{model("provider: openai, transcription: ▸whisper-1"), codeShutdown, "gpt-transcribe"},
	{model("provider: cascade, stt: {model: m}, llm: {model: m}, tts: {model: ▸tts-1}"), codeShutdown, "2027-01-06"},
	{edge(`when: ▸'now().In(timezone("Europe/Londn")).Hour() < 17'`), codeTime, `"Europe/Londn" is not a time zone`},
	{edge(`when: ▸'date(userdata.day, "2006-01-02", "BST") < now()'`), codeTime, `"BST" is not a time zone`},
	{"vars: {zone: London}\n" + edge(`set: {claim: {expr: ▸'now().In(timezone(vars.zone))'}}`), codeTime, `"London" is not a time zone`},
	{edge(`when: ▸'now() > date("25/12/2026")'`), codeTime, "not a date"},
	{edge(`when: ▸'now() - date(userdata.day) > duration("2d")'`), codeTime, "not a duration"},
	{edge("on_empty_summary: ▸tail"), codeNoEffect, "only under"},
	{agent("knowledge: ▸empty.md"), codeNoEffect, "empty"},
	{top("vars: {a: ▸'{{env.A}}'}"), codeNoEffect, "not a template"},
	{model("provider: scripted, url: ▸ws://h"), codeNoEffect, "scripted"},
}

func (c problemCase) check(t *testing.T, find func(text string) Problems) {
	before, after, _ := strings.Cut(c.text, "▸")
	line, column := strings.Count(before, "\n")+1, len(before)-strings.LastIndexByte(before, '\n')
	got := find(before + after)
	if len(got) != 1 || got[0].Line != line || got[0].Column != column || got[0].Code != c.code ||
		!strings.Contains(got[0].Message, c.says) || strings.Contains(got[0].Message, secret) {
		t.Errorf("%s\nwant only %s at %d:%d, saying %q; got:\n%v", c.text, c.code, line, column, c.says, got)
	}
}

func TestErrors(t *testing.T) {
	for _, c := range errorCases {
		t.Run(c.code, func(t *testing.T) { c.check(t, func(text string) Problems { return problemsOf(t, text) }) })
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range warningCases {
		t.Run(c.code, func(t *testing.T) { c.check(t, func(text string) Problems { return mustLoad(t, text).Warnings }) })
	}
}

func TestNoFalseAlarms(t *testing.T) {
	for _, text := range []string{
		"userdata: {claim: }\n" + edge("pass: [claim]"),
		edge(`when: 'now().In(timezone("Europe/London")) > date("1 Dec", "2 Jan", userdata.zone) && date("2026-12-25") > now() - duration("48h")'`),
		"models: {m: {provider: openai, url: 'ws://localhost', transcription: whisper-1}}\n" + agent("voice: Puck\n  instructions: "+strings.Repeat("x", 70_000)),
		model("provider: cascade, stt: {model: whisper-1, url: 'http://localhost'}, llm: {model: m}, tts: {model: tts-1, url: 'http://localhost'}"),
		model("provider: openai, model: gpt-realtime-2.1-mini"),
		model("provider: openai, options: {a: 'no', b: '.6', c: none, d: 0.6, e: 1.2.3, f: {50256: -100}}"),
		edge("pass: [tier]") + "  instructions: Tier {{userdata.tier}}",
		edge("set: {note: x}") + "  instructions: Note {{fields.note}}",
		edge("return: true") + "  handoffs: [{name: A, description: d}]",
		edge("grants: [{path: memory.mine, access: ReadWrite}]") + "  on_enter: [{set: {memory.mine: 1}}]\n  handoffs: [{name: A, description: d, grants: [{path: mine}]}]",
	} {
		if warnings := mustLoad(t, text).Warnings; len(warnings) > 0 {
			t.Errorf("%s\n%v", text, Problems(warnings))
		}
	}
}

func TestEveryWarningCanBeIgnored(t *testing.T) {
	for _, c := range warningCases {
		if text := "ignore_warnings: " + c.code + "\n" + strings.Replace(c.text, "▸", "", 1); len(mustLoad(t, text).Warnings) > 0 {
			t.Errorf("%.300s\nstill has a warning", text)
		}
	}
}

func TestAnAgentIgnoresOnlyItsOwnWarnings(t *testing.T) {
	warnings := func(first, second string) (found []string) {
		for _, w := range mustLoad(t, `models: {m: {provider: openai, model: gpt-realtime}}
agents:
- {name: A, voice: Puck, handoffs: [{name: B, description: d, pass: x}], ignore_warnings: [`+first+`]}
- {name: B, voice: Puck, handoffs: [{name: A, description: d, pass: x}], ignore_warnings: [`+second+`]}`).Warnings {
			found = append(found, fmt.Sprint(w.Line, " ", w.Code))
		}
		return found
	}
	const all = "model_shutdown, VOICE_OF_OTHER_PROVIDER, PASS_NOT_SUPPLIED"
	same(t, "by the first", warnings(all, ""), []string{"1 " + codeShutdown, "4 " + codeForeignVoice, "4 " + codePassUnsupplied})
	same(t, "by the second", warnings(codeShutdown, all), []string{"3 " + codeForeignVoice, "3 " + codePassUnsupplied})
}

func TestProblemsComeTogetherInOrder(t *testing.T) {
	var lines []int
	for _, p := range problemsOf(t, "x-a: &a {vioce: ash}\nagents:\n- {name: A, <<: *a, model: z}\n- {name: B, <<: *a}\nentry: Z\nentry: A") {
		lines = append(lines, p.Line)
	}
	same(t, "lines", lines, []int{1, 3, 5, 6})
}

func TestAgentsCannotLendEachOtherWhatNeitherHas(t *testing.T) {
	problems := problemsOf(t, `
memory: {m: {owner: C}}
agents:
- {name: A, handoffs: [{name: B, description: d, grants: [{path: m}]}]}
- {name: B, handoffs: [{name: A, description: d, grants: [{path: m}]}]}
- {name: C}`)
	same(t, "problems", strings.Count(problems.Error(), "["+codeGrant+"]"), 2)
}
