package webhook

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Secret signs requests as Standard Webhooks specifies. It has two keys while one replaces the other.
type Secret []*standard.Webhook

// ReadSecret reads the keys in an environment variable, which spaces separate. Its errors quote none.
func ReadSecret(variable string, getenv func(string) string) (secret Secret, err error) {
	const advice = `make one with: echo "whsec_$(openssl rand -base64 32)"`
	for text := range strings.FieldsSeq(getenv(variable)) {
		key, err := standard.NewWebhook(text)
		if err != nil {
			return nil, fmt.Errorf("the secret in %s is not whsec_ and base64; %s", variable, advice)
		}
		secret = append(secret, key)
	}
	if secret == nil {
		return nil, fmt.Errorf("the environment variable %s, which `secret_env` names, is not set; %s", variable, advice)
	}
	return secret, nil
}

// Sign adds the headers. The id must be the same each time that one message is sent.
func (s Secret) Sign(request *http.Request, id string) error {
	var body []byte
	if request.GetBody != nil {
		reader, err := request.GetBody()
		if err == nil {
			body, err = io.ReadAll(reader)
		}
		if err != nil {
			return err
		}
	}
	now, signatures := time.Now(), make([]string, len(s))
	for i, key := range s {
		var err error
		if signatures[i], err = key.Sign(id, now, body); err != nil {
			return err
		}
	}
	request.Header.Set(standard.HeaderWebhookID, id)
	request.Header.Set(standard.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standard.HeaderWebhookSignature, strings.Join(signatures, " "))
	return nil
}

func isSigned(request *http.Request) bool {
	return request.Header.Get(standard.HeaderWebhookSignature) != ""
}
