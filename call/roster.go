package call

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/call/internal/saved"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/mcptools"
	"github.com/callengine/callengine/internal/text/contact"
	"github.com/callengine/callengine/llm"
)

// Staff is a team with its models.
type Staff struct {
	Team   *agents.Team
	Models map[string]llm.Model // by the names of the team's models
}

// staff is a [Staff] that is ready for calls. A call keeps the one that it started with.
type staff struct {
	team           *agents.Team
	models         map[string]llm.Model
	sensitive      report.Sensitive
	sensitiveNames []string
	shelf          *mcptools.Shelf
}

// roster is the teams that new calls get. It is replaced, and never changed.
type roster []staff

var errNoTeam = errors.New("an engine needs a team")

// SetTeam replaces all teams for new calls with one.
func (e *Engine) SetTeam(team *agents.Team, models map[string]llm.Model) error {
	return e.SetTeams(Staff{team, models})
}

// SetTeams replaces the teams for new calls. The first has those that name no team
// and dial none's number. Teams of one name are versions, which share its calls by weight.
func (e *Engine) SetTeams(all ...Staff) error {
	var r roster
	var everyone []*agents.Agent
	for _, given := range all {
		s, err := e.hire(given)
		if err != nil {
			return err
		}
		r, everyone = append(r, s), append(everyone, s.team.Agents...)
	}
	if err := cmp.Or(r.check(), checkFunctions(everyone, e.options.Tools)); err != nil {
		return err
	}
	for _, s := range r {
		e.voice.Serve(s.team)
		s.shelf.Start()
	}
	if before := e.roster.Swap(&r); before != nil {
		for _, s := range *before {
			s.shelf.Stop()
		}
	}
	return nil
}

func (e *Engine) hire(given Staff) (staff, error) {
	team := given.Team
	if team == nil {
		return staff{}, errNoTeam
	}
	for _, model := range team.Models {
		if given.Models[model.Name] == nil {
			return staff{}, fmt.Errorf("the team's model %q is not among the models given", model.Name)
		}
	}
	s := staff{team: team, models: maps.Clone(given.Models), sensitive: report.SensitiveIn(team)}
	s.sensitiveNames = s.sensitive.Names()
	if slices.ContainsFunc(team.Agents, func(agent *agents.Agent) bool { return agent.Remote != nil }) {
		for name, model := range given.Models {
			s.models[name] = e.remotes.Wrap(model)
		}
	}
	var err error
	s.shelf, err = mcptools.New(team, e.options.HTTPClient, e.options.Log)
	return s, err
}

// Team is the first of those that new calls get.
func (e *Engine) Team() *agents.Team { return (*e.roster.Load())[0].team }

// Teams are those that new calls get, in the order given.
func (e *Engine) Teams() (teams []*agents.Team) {
	for _, s := range *e.roster.Load() {
		teams = append(teams, s.team)
	}
	return teams
}

// check refuses teams among which a call's would be in doubt.
func (r roster) check() error {
	if len(r) == 0 {
		return errNoTeam
	}
	for i, s := range r {
		team := s.team
		if len(r) > 1 && r.named(team.Name).weight() == 0 {
			return fmt.Errorf("%s: every version of the team %q has the weight 0, so none would take its calls", team.File, team.Name)
		}
		for _, earlier := range r[:i] {
			other := earlier.team
			shared := slices.IndexFunc(team.Numbers(), other.Answers)
			switch {
			case team.Version == other.Version:
				return fmt.Errorf("%s and %s are the same team in the same version; give it once, or give one of them `weight: 0`", other.File, team.File)
			case team.Name != other.Name && team.Named(other.Name):
				return fmt.Errorf("%s and %s spell a name in two ways, %q and %q; spell it alike in both", other.File, team.File, other.Name, team.Name)
			case team.Name != other.Name && shared >= 0:
				return fmt.Errorf("%s and %s both answer the number %s; give it to one, or give both files the same `name`", other.File, team.File, team.Numbers()[shared])
			}
		}
	}
	return nil
}

func (r roster) where(keep func(*agents.Team) bool) roster {
	return slices.DeleteFunc(slices.Clone(r), func(s staff) bool { return !keep(s.team) })
}

func (r roster) named(name string) roster {
	return r.where(func(team *agents.Team) bool { return team.Named(name) })
}

func (r roster) weight() (sum int) {
	for _, s := range r {
		sum += s.team.Weight
	}
	return sum
}

// assign gives a new call its team and first agent. Its error does not depend on
// which version the call would get, so Admit and Start agree.
func (r roster) assign(request Request) (staff, *agents.Agent, error) {
	name := strings.TrimSpace(request.Team)
	if name == "" {
		name = r[max(slices.IndexFunc(r, func(s staff) bool { return s.team.Answers(request.To) }), 0)].team.Name
	}
	versions := r.named(name)
	if len(versions) == 0 {
		return staff{}, nil, errUnknownTeam(name)
	}
	if len(versions) > 1 {
		versions = versions.where(func(team *agents.Team) bool { return team.Weight > 0 })
	}
	if strings.TrimSpace(request.Agent) == "" {
		s := versions.pick(request)
		return s, s.team.EntryFor(request.To), nil
	}
	able := versions.where(func(team *agents.Team) bool { return team.Agent(request.Agent) != nil })
	if len(able) == 0 {
		_, err := findAgent(versions[0].team, request.Agent)
		return staff{}, nil, err
	}
	for _, s := range able {
		if err := s.team.CheckRules(s.team.Agent(request.Agent)); err != nil {
			return staff{}, nil, fmt.Errorf("%w: %w", ErrRule, err)
		}
	}
	s := versions.pick(request)
	if s.team.Agent(request.Agent) == nil {
		s = able.pick(request)
	}
	return s, s.team.Agent(request.Agent), nil
}

func errUnknownTeam(name string) error {
	return fmt.Errorf("%w: this node has none called %.80q", ErrUnknownTeam, name)
}

// pick gives each caller a fixed point on a line that the versions divide by weight.
// So every node picks alike with nothing stored, an edit to a file moves nobody, and
// more weight for the last version only moves callers towards it.
func (r roster) pick(request Request) staff {
	caller := cmp.Or(contact.Identify(request.Contact, request.From), request.ID)
	sum := sha256.Sum256([]byte(r[0].team.Name + "\n" + caller))
	point := int(uint64(binary.BigEndian.Uint32(sum[:])) * uint64(r.weight()) >> 32)
	for _, s := range r {
		if point -= s.team.Weight; point < 0 {
			return s
		}
	}
	return r[0]
}

// heir is the team with which a call of another node's goes on: its own version, or
// else another of that name which has its agents.
func (r roster) heir(started event.CallStarted, state saved.State) (staff, error) {
	name := started.Team
	if name == "" && len(r.named(agents.DefaultName)) > 0 { // it began before teams had names
		name = agents.DefaultName
	}
	versions := r.named(cmp.Or(name, r[0].team.Name))
	own := versions.where(func(team *agents.Team) bool { return team.Version == started.TeamVersion })
	err := errUnknownTeam(name)
	for _, s := range append(own, versions...) {
		err = nil
		for _, v := range state.Visits {
			if _, missing := findAgent(s.team, v.Agent); missing != nil {
				err = missing
			}
		}
		if err == nil {
			return s, nil
		}
	}
	return staff{}, err
}
