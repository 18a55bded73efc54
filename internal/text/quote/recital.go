package quote

import "strings"

const recitalOpening = "Say the text between the quotation marks, "

// Recital is the whole prompt of a session that only says a text. The manner is
// one line, such as "word for word."
func Recital(manner, text string) string { return recitalOpening + manner + "\n" + Block(text) }

// Recited gives the text of a prompt that [Recital] made. A scripted model tells
// such a session from an agent's by it.
func Recited(prompt string) (text string, ok bool) {
	order, rest, _ := strings.Cut(prompt, "\n")
	text, ok = LastBlock(rest)
	return text, ok && strings.HasPrefix(order, recitalOpening) && rest == Block(text)
}

// LastBlock gives the text of the [Block] that ends a prompt.
func LastBlock(prompt string) (text string, ok bool) {
	fence := prompt[strings.LastIndexByte(prompt, '\n')+1:]
	body := strings.TrimSuffix(prompt, "\n"+fence)
	start := strings.LastIndex(body, fence+"\n")
	if start < 0 || len(fence) < shortestFence || strings.Trim(fence, `"`) != "" {
		return "", false
	}
	return body[start+len(fence)+1:], true
}
