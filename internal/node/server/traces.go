package server

import (
	"context"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/node/traces"
)

// openTraces returns nil if calls are not traced.
func (s *Server) openTraces(ctx context.Context, config Config) (*traces.Tracer, error) {
	tracer, err := traces.Open(ctx, traces.Config{
		Getenv: config.Getenv, Version: config.Version, Log: config.Log, Declared: s.declaresTool, Keep: s.calls.KeepTraceparent,
	})
	if tracer != nil {
		s.flushOnClose(func(ctx context.Context) error { tracer.Close(ctx); return nil })
	}
	return tracer, err
}

func (s *Server) declaresTool(name string) bool {
	for _, team := range s.Engine().Teams() {
		for _, agent := range team.Agents {
			if slices.ContainsFunc(agent.Tools, func(tool *agents.Tool) bool { return tool.Name == name }) ||
				slices.ContainsFunc(agent.MCP, func(server *agents.MCPServer) bool { return slices.Contains(server.Tools, name) }) {
				return true
			}
		}
	}
	return slices.Contains([]string{agents.SaveFieldsTool, "on_enter", "on_voicemail", "on_failure"}, name)
}
