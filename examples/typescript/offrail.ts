// Asks an offrail server before each call. It speaks Claude Code's hook format, which any agent may use.

export class Halted extends Error {}

interface Reply {
  continue?: boolean;
  stopReason?: string;
  reason?: string;
  hookSpecificOutput?: { permissionDecision?: string; permissionDecisionReason?: string; additionalContext?: string };
}

export class Run {
  readonly id = crypto.randomUUID();

  constructor(
    private agent: string,
    private server = process.env.OFFRAIL_SERVER ?? "http://127.0.0.1:4318",
  ) {}

  async start(prompt: string): Promise<void> {
    await this.send("UserPromptSubmit", { prompt });
  }

  /** Runs the tool if the server has no objection, and returns the text for the model. */
  async call<Input>(name: string, input: Input, tool: (input: Input) => Promise<string>): Promise<string> {
    const call = { tool_name: name, tool_input: input, tool_use_id: crypto.randomUUID() };
    const before = (await this.send("PreToolUse", call)).hookSpecificOutput;
    // "deny", or "ask" for a call that a person should approve.
    const [hook, field, text] = before?.permissionDecision
      ? ["PermissionDenied", "reason", before.permissionDecisionReason]
      : await tool(input).then(
          (result) => ["PostToolUse", "tool_response", result],
          (error) => ["PostToolUseFailure", "error", String(error)],
        );
    const after = (await this.send(hook, { ...call, [field]: text })).hookSpecificOutput;
    return [text, before?.additionalContext, after?.additionalContext].filter(Boolean).join("\n");
  }

  /** Returns what is wrong with the answer, if the model should try again. */
  async answer(text: string, isRetry = false): Promise<string | undefined> {
    return (await this.send("Stop", { last_assistant_message: text, stop_hook_active: isRetry })).reason;
  }

  async end(): Promise<void> {
    await this.send("SessionEnd", {}).catch(() => {});
  }

  private async send(hook: string, fields: object): Promise<Reply> {
    let reply: Reply = {};
    try {
      const response = await fetch(`${this.server}/v1/hooks/claude-code`, {
        method: "POST",
        headers: {
          "Content-Type": "application/json",
          Authorization: `Bearer ${process.env.OFFRAIL_TOKEN ?? ""}`,
          "X-Offrail-Agent": this.agent,
          "X-Offrail-Instance": process.env.OFFRAIL_INSTANCE ?? "",
        },
        body: JSON.stringify({ session_id: this.id, hook_event_name: hook, ...fields }),
        signal: AbortSignal.timeout(3000),
      });
      if (!response.ok) throw new Error(`status ${response.status}`);
      reply = (await response.json()) as Reply;
    } catch (error) {
      console.warn(`offrail did not check ${hook}: ${error}`); // the agent goes on without its monitor
    }
    if (reply.continue === false) throw new Halted(reply.stopReason);
    return reply;
  }
}
