package llm

// Follower is a [Session] that can leave the caller's turns to the engine. Its
// model says so with [Traits].Follows.
//
// Once prepared with [Setup].EngineTurns it detects nothing: it emits no
// [SpeechStarted] or [SpeechStopped], starts a reply only for Respond and stops
// one only for Cancel or Retract. Listen is then given only what may be a turn,
// with a little quiet before and after, and perhaps while a reply is being made.
// A Respond that follows a Cancel or a Retract waits for that reply to end.
type Follower interface {
	Session
	// Commit makes a caller's turn of the audio given since the last Commit or
	// Clear, which is at least 100 ms. If continues is true that audio is more of
	// the turn committed last, which goes by the new ID from then on.
	//
	// A [Transcript] with the ID follows, and holds all the turn's text so far.
	// One for an ID that has been replaced or forgotten need not come.
	Commit(itemID string, continues bool)
	// Clear drops the audio given since the last Commit.
	Clear()
	// Forget takes a committed turn, with all its parts, out of the conversation.
	Forget(itemID string)
	// Retract stops the reply last asked for, whether or not it has begun or
	// ended, and takes all of it out of the conversation. Its tool calls get no
	// results. Its [ReplyStarted] and [ReplyDone] still come, once each.
	Retract()
}
