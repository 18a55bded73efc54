package gemini

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/callengine/callengine/internal/model/socket"
)

// maxUnread is how many messages may wait for the session. Then reading waits.
const maxUnread = 64

// news is one of: the socket has opened, a message, or its end.
type news struct {
	opened  *socket.Socket
	message *serverMessage
	err     error
}

// link brings the session the news of one connection, from its dial on.
type link struct {
	news   chan news
	socket *socket.Socket // nil until the session has had the news
	close  context.CancelFunc
}

func (e endpoint) open(ctx context.Context) *link {
	l := &link{news: make(chan news, maxUnread)}
	ctx, l.close = context.WithCancel(ctx)
	tell := func(n news) {
		select {
		case l.news <- n:
		case <-ctx.Done():
		}
	}
	go func() {
		sock, err := e.dial(ctx)
		if err != nil {
			tell(news{err: err})
			return
		}
		defer context.AfterFunc(ctx, func() { sock.Close(ctx.Err()) })()
		tell(news{opened: sock})
		sock.Read(socket.LivePing, func(data []byte) { tell(parse(data)) })
		<-sock.Done()
		tell(news{err: sock.Err()})
	}()
	return l
}

func parse(data []byte) news {
	var m serverMessage
	if err := json.Unmarshal(data, &m); err != nil {
		return news{err: fmt.Errorf("the Gemini server sent a message that does not parse: %w", err)}
	}
	if m.Error != nil {
		return news{err: m.Error}
	}
	return news{message: &m}
}
