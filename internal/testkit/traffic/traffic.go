// Package traffic reads recordings of models' WebSockets and chats, for tests to replay.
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

// Message is a line of a .jsonl recording.
type Message struct {
	From  string          `json:"from"` // client or server
	Event json.RawMessage `json:"event"`
}

// Connection is all that went over one socket.
type Connection struct {
	Name     string // its file, and its number if it is not the file's first
	Messages []Message
	Dropped  bool // the server ended it
}

// Load reads every recording under a folder: .jsonl files, and the .yaml
// cassettes of pydantic-ai. A cassette of HTTP alone has no connection.
func Load(folder string) (all []Connection, err error) {
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, _ fs.DirEntry, err error) error {
		read := map[string]func([]byte) ([]Connection, error){".jsonl": readLines, ".yaml": readCassette}[filepath.Ext(name)]
		if err != nil || read == nil {
			return err
		}
		data, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			return err
		}
		connections, err := read(data)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for i, c := range connections {
			if c.Name = strings.TrimSuffix(name, filepath.Ext(name)); i > 0 {
				c.Name += fmt.Sprint("#", i+1)
			}
			if len(c.Messages) > 0 {
				all = append(all, c)
			}
		}
		return nil
	})
	return all, err
}

func readLines(data []byte) ([]Connection, error) {
	var c Connection
	for decoder := json.NewDecoder(bytes.NewReader(data)); decoder.More(); {
		var m Message
		if err := decoder.Decode(&m); err != nil {
			return nil, err
		}
		c.Messages = append(c.Messages, m)
	}
	return []Connection{c}, nil
}

func readCassette(data []byte) ([]Connection, error) {
	var cassette struct {
		Interactions []struct {
			Kind, Direction string
			Data            map[string]any
		}
	}
	if err := yaml.Unmarshal(data, &cassette); err != nil {
		return nil, err
	}
	connections := []Connection{{}}
	for _, step := range cassette.Interactions {
		switch c := &connections[len(connections)-1]; step.Kind {
		case "close":
			c.Dropped = true
			connections = append(connections, Connection{})
		case "message":
			event, err := json.Marshal(step.Data)
			if err != nil {
				return nil, err
			}
			c.Messages = append(c.Messages, Message{map[string]string{"sent": "client", "received": "server"}[step.Direction], event})
		}
	}
	return connections, nil
}
