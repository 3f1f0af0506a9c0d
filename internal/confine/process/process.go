// Package process starts, confines and stops the programs that run for an agent.
package process

// AgentVariable is set in the environment of an agent's commands and MCP servers,
// so that a bridle command can tell that no person started it.
const AgentVariable = "BRIDLE_AGENT"
