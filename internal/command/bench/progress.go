package bench

import (
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Progress is a bar on standard error, if that is a terminal.
type Progress struct {
	prefix, phase string
	bar           *progressbar.ProgressBar
}

// NewProgress takes what to show before the name of each phase.
func NewProgress(prefix string) *Progress { return &Progress{prefix: prefix} }

// Show is for [Options.Progress].
func (p *Progress) Show(phase string, done, total int) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return
	}
	if phase != p.phase {
		p.Clear()
		p.phase, p.bar = phase, progressbar.NewOptions(total, progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionSetDescription(p.prefix+phase), progressbar.OptionSetWidth(24), progressbar.OptionSetRenderBlankState(true))
	}
	_ = p.bar.Set(done)
}

// Clear takes the bar off the screen.
func (p *Progress) Clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
