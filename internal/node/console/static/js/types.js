// The shapes of the API's replies. Only the type checker reads this file.

/**
 * @typedef {object} Finding Something that went wrong in a handoff, or may have.
 * @property {"problem" | "note"} severity
 * @property {number} stage
 * @property {string} text
 * @property {string} [file]
 * @property {number} [line]
 * @property {string} [edit]
 */

/** @typedef {{handoffs: {handoff_id: string, findings: Finding[]}[]}} Explanation */

/**
 * @typedef {object} Edge
 * @property {string} name
 * @property {string} to
 * @property {string} context
 * @property {number | null} [recent_turns]
 * @property {string} [via]
 * @property {boolean} [return]
 * @property {boolean} [auto]
 * @property {string} [digit]
 * @property {string} [when]
 */

/**
 * @typedef {object} Agent
 * @property {string} name
 * @property {string} model
 * @property {string} provider
 * @property {string} voice
 * @property {boolean} private
 * @property {string[]} tools
 * @property {string[]} [mcp_tools] Those of its tools that MCP servers provide.
 * @property {Edge[] | null} handoffs
 */

/**
 * @typedef {object} ScriptLine Something for the example's caller to say.
 * @property {string} text
 * @property {number} handoffs It is due after this many handoffs,
 * @property {number} turns and this many turns since the last of them.
 */

/**
 * @typedef {object} StatsRow One edge, or all of a version's.
 * @property {string} team
 * @property {string} [team_version]
 * @property {string} [from]
 * @property {string} [to]
 * @property {number} [calls]
 * @property {number} handoffs
 * @property {Record<string, number>} failures
 * @property {number} blank_summaries
 * @property {number | null} silence_median_ms
 * @property {number | null} silence_p95_ms
 * @property {number} hangups_within_10s
 * @property {number} returns_within_2_turns
 */

/** @typedef {{team: string, team_version?: string, agent: string, calls: number, cost: number}} CostRow */
/** @typedef {{calls: number, edges: StatsRow[], versions?: StatsRow[], agents?: CostRow[]}} Stats */

/**
 * @typedef {object} Team
 * @property {string} name
 * @property {string} team_version
 * @property {{name: string, team_version: string, weight: number}[]} teams
 * @property {string} entry
 * @property {boolean} scripted
 * @property {boolean} example
 * @property {boolean} recorded
 * @property {Agent[]} agents
 * @property {ScriptLine[]} [script]
 */

/**
 * @typedef {object} CallEvent
 * @property {number} seq
 * @property {string} time
 * @property {string} session_id
 * @property {string} type
 * @property {Record<string, any>} payload
 */

/**
 * @typedef {object} Message The payload of a message event.
 * @property {"user" | "assistant"} role
 * @property {string} agent
 * @property {string} text
 * @property {number} position
 * @property {string} [by] The name of the API key that typed it.
 * @property {boolean} [interrupted]
 * @property {boolean} [untranscribed]
 * @property {boolean} [private]
 * @property {boolean} [backchannel]
 * @property {boolean} [talked_over]
 * @property {number | null} [wait_ms]
 * @property {{turn: number, model: number, tools: number}} [timings_ms]
 */

/**
 * @typedef {object} Handoff The payload of an agent.handoff event.
 * @property {string} handoff_id
 * @property {string} from_agent_name
 * @property {string} to_name
 * @property {string} context
 * @property {string} via
 * @property {string} [by] The name of the API key that asked for it.
 * @property {number | null} recent_turns
 * @property {string | null} summary
 * @property {"agent" | "team" | "operator" | null} summary_author
 * @property {boolean} summary_fallback
 * @property {number} history_items
 * @property {boolean} history_truncated
 * @property {boolean} tail_incomplete
 * @property {boolean} resumed
 * @property {number} position Messages with a lower one came before the handoff.
 * @property {number | null} first_position
 * @property {number | null} last_position
 * @property {Record<string, unknown> | null} inserted
 * @property {number | null} silence_ms
 * @property {Record<string, number | null> | null} timings_ms
 */

/**
 * @typedef {object} CallSummary
 * @property {string} session_id
 * @property {"active" | "ended"} status
 * @property {string | null} reason
 * @property {string} agent
 * @property {string} channel
 * @property {string} [direction]
 * @property {string} [from]
 * @property {string} [to]
 * @property {string} started_at
 * @property {number | null} duration_ms
 * @property {number} handoffs
 */

/**
 * @typedef {object} StoredCall
 * @property {"active" | "ended"} status
 * @property {Record<string, unknown> | null} userdata
 * @property {Record<string, unknown> | null} fields
 * @property {CallEvent[]} events
 */

export {};
