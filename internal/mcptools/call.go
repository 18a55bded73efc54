package mcptools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/text/jsonvalue"
	"github.com/callengine/callengine/internal/webhook"
)

const resultLimit = 256 << 10 // bytes, as of an `http` operation

var (
	errUnreachable = errors.New("the tool's service could not be reached, or broke off; it may or may not have acted")
	errTooLarge    = errors.New("the tool's result is larger than 256 KiB")
)

// Call runs the tool, and gives its result as a JSON value. A model may be told its errors.
func (t *Tool) Call(ctx context.Context, args map[string]any) (any, error) {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	result, err := t.server.call(ctx, &mcp.CallToolParams{Name: t.Name, Arguments: args})
	refusal, _ := errors.AsType[*jsonrpc.Error](err)
	switch {
	case err == nil:
		return valueOf(result)
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the service did not answer within %s", t.timeout)
	case refusal != nil && refusal.Code == jsonrpc.CodeInvalidParams:
		return nil, fmt.Errorf("the service refused the call: %.500s", refusal.Message)
	}
	return nil, errUnreachable
}

func valueOf(result *mcp.CallToolResult) (any, error) {
	var texts []string
	for _, content := range result.Content {
		text := "[left out: it is not text]"
		switch content := content.(type) {
		case *mcp.TextContent:
			text = content.Text
		case *mcp.EmbeddedResource:
			if content.Resource != nil {
				text = cmp.Or(content.Resource.Text, text)
			}
		}
		texts = append(texts, text)
	}
	if result.IsError {
		return nil, fmt.Errorf("%.500s", cmp.Or(strings.Join(texts, "\n"), "the tool failed"))
	}
	// Text that is JSON is read, so that its sensitive members are known.
	parts := make([]any, len(texts))
	for i, text := range texts {
		parts[i] = webhook.Decode([]byte(text))
	}
	var value any
	if len(parts) == 1 {
		value = parts[0]
	} else if len(parts) > 1 {
		value = parts
	}
	// An object in the text is the structured result again, and has every digit of its numbers.
	if _, isObject := value.(map[string]any); !isObject && result.StructuredContent != nil {
		value = webhook.Decode(jsonvalue.Must(result.StructuredContent))
	}
	if len(template.Format(value)) > resultLimit {
		return nil, errTooLarge
	}
	return value, nil
}
