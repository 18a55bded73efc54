package agents

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// Limits of a team file.
const (
	maxFileSize = 2 << 20
	maxAgents   = 500
	maxModels   = 500
)

// Load reads and checks a team file, and the files that it names. It needs no
// keys and no network. Its error is always [Problems].
func Load(path string) (*Team, error) {
	file, err := os.Open(path)
	return loadOpened(path, file, err, besideOnDisk(path))
}

// LoadFS is [Load] for a file system, such as an embedded one.
func LoadFS(fsys fs.FS, name string) (*Team, error) {
	file, err := fsys.Open(name)
	return loadOpened(name, file, err, besideInFS(fsys, name))
}

// Parse is [Load] for a team file that has already been read. The files that
// it names are looked for beside name.
func Parse(name string, data []byte) (*Team, error) {
	return parse(name, data, besideOnDisk(name))
}

func loadOpened(name string, file io.ReadCloser, err error, open opener) (*Team, error) {
	var data []byte
	if err == nil {
		defer func() { _ = file.Close() }()
		data, err = io.ReadAll(io.LimitReader(file, maxFileSize+1))
	}
	if err != nil {
		return nil, Problems{{File: name, Code: codeFile, Message: "cannot read the team file: " + withoutPath(err).Error()}}
	}
	return parse(name, data, open)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// loader turns a document into a Team. Each method reads one part of the file,
// reports what is wrong with it and carries on, so that one run finds it all.
type loader struct {
	*report
	team     *Team
	agents   directory[*Agent]
	models   directory[*Model]
	hosting  map[*Model]hosting
	files    attachments
	compiled compiled
	index    index
	rules    []*rule

	// What the team sets for its agents.
	turns     Turns
	waitAudio *WaitAudio
}

func parse(name string, data []byte, open opener) (*Team, error) {
	l := &loader{report: &report{file: name}, team: &Team{File: name}, hosting: map[*Model]hosting{}, files: attachments{open: open}}
	if root := readDocument(data, l.report); root != nil {
		l.readTeam(root)
	}
	if len(l.errors.problems) == 0 {
		l.proveRules(l.rules)
	}
	if problems := l.errors.sorted(); len(problems) > 0 {
		return nil, problems
	}
	l.warnAboutTeam()
	l.team.Version = l.version(data)
	l.team.Warnings = l.warnings.sorted()
	return l.team, nil
}
