# OpenRouter, written from its client, OpenRouterTeam/ai-sdk-provider at 4247ab25f9 (25 June 2026), not recorded: src/chat/schemas.ts,
# src/schemas/reasoning-details.ts. It is assumed to ignore unknown fields, and to leave a name's suffix out of its replies.
answers:
  GET /api/v1/models: HTTP 200 {"data":[{"id":"org/base"},{"id":"org/other"}]}
server: {kind: openai-compatible, version: null, context: null, exact_lengths: false}
