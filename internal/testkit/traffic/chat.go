package traffic

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Chat is one request for a chat completion, and its answer.
type Chat struct {
	Name    string // its server, its file, and its place there
	Request Value
	Status  int
	Body    []byte
}

type recordedBody struct {
	Parsed any `yaml:"parsed_body"`
	Body   any
}

func (b recordedBody) bytes() []byte {
	if members, ok := b.Body.(map[string]any); ok && b.Parsed == nil {
		return fmt.Append(nil, members["string"])
	}
	data, _ := json.Marshal(b.Parsed) // it was recorded from JSON
	return data
}

// LoadChats reads the chat completions in all the .yaml cassettes under a folder.
func LoadChats(folder string) (all []Chat, err error) {
	const route = "/chat/completions"
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".yaml" {
			return err
		}
		data, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil || !bytes.Contains(data, []byte(route)) {
			return err
		}
		var cassette struct {
			Interactions []struct {
				Request struct {
					URI  string
					Sent recordedBody `yaml:",inline"`
				}
				Response struct {
					Status struct{ Code int }
					Sent   recordedBody `yaml:",inline"`
				}
			}
		}
		if err := yaml.Unmarshal(data, &cassette); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for i, step := range cassette.Interactions {
			if address := step.Request.URI; strings.Contains(address, route) {
				all = append(all, Chat{
					Name:    fmt.Sprintf("%s/%s#%d", strings.Split(address, "/")[2], strings.TrimSuffix(name, ".yaml"), i+1),
					Request: Parse(step.Request.Sent.bytes()), Status: step.Response.Status.Code, Body: step.Response.Sent.bytes(),
				})
			}
		}
		return nil
	})
	return all, err
}
