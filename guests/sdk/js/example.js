/// <reference path="bridle.d.ts" />
// A guest of all three kinds. It protects generated files, reminds the model
// of them, and offers a tool that says how often it has refused.

const suffix = String(bridle.config.suffix ?? ".gen.go");

/** @type {bridle.Grants} */
const needs = { state: true };

const refusals = () => Number(bridle.call("state.get", { key: "refusals" }));

/** @type {bridle.HookFunction<bridle.ToolHook>} */
function pre_tool_use(event) {
  if (event.observed) return; // or what the generator writes would be put back
  for (const effect of event.effects ?? []) {
    if (effect.kind === "write" && effect.path.endsWith(suffix)) {
      bridle.call("state.put", { key: "refusals", value: refusals() + 1 });
      return { action: "block", reason: `${effect.path} is generated: change its source instead` };
    }
  }
}

/** @type {bridle.Provider} */
function context() {
  return [{ id: "generated", text: `Files that end in ${suffix} are generated.`, relevance: 0.5 }];
}

/** @type {Record<string, bridle.Tool>} */
const tools = {
  refusals: {
    description: "Count the refused writes to generated files.",
    run: () => `${refusals()} so far`,
  },
};
