// What the server sends, as far as the console reads it.

interface Sandbox {
  id: string;
  status: 'running' | 'paused';
  created_at: string;
  expires_at: string | null;
  held: boolean;
  turn_id: string | null;
  metadata: Record<string, string | undefined>;
}

interface Entry {
  name: string;
  path: string;
  type: 'file' | 'directory' | 'symlink' | 'fifo';
  size: number;
  modified_at: string;
  target?: string;
}

interface Checkpoint {
  id: string;
  name: string | null;
  sandbox_id: string;
  memory: boolean;
  created_at: string;
}

interface Artifact {
  id: string;
  name: string;
  size: number;
  url: string;
  sandbox_id: string;
  expires_at: string;
}

interface Approval {
  id: string;
  sandbox_id: string;
  url: string;
  expires_at: string;
}

interface Account {
  name: string;
  plan: { name: string; searches: { count: number; seconds: number }[] };
  searches_used: number[] | null;
}

type Bundle = Record<string, unknown>;

interface CallStarted {
  call_id: string;
  turn_id: string | null;
  via: string;
  name: string;
  arguments: Record<string, unknown> | string;
}

interface CallEnded {
  call_id: string;
  status: 'ok' | 'error' | 'cancelled';
  error: string | null;
  reply: unknown;
  truncated: boolean;
  wall_ms: number;
  execution: {
    result: Bundle | null;
    error: { name: string; message: string; traceback: string } | null;
    files: { path: string; change: 'created' | 'modified' | 'deleted'; size: number }[];
    context_reset: boolean;
  } | null;
}

type CallEvent =
  | { kind: 'stdout' | 'stderr'; call_id: string; text: string; skipped?: number }
  | { kind: 'display'; call_id: string; bundle: Bundle }
  | { kind: 'approval_requested'; call_id: string; approval: Approval }
  | { kind: 'approval_ended'; call_id: string; outcome: string }
  | ({ kind: 'call_ended' } & CallEnded);

/** `weight` is the length of its JSON. */
type ServerEvent = { at: string; sandbox_id: string | null; weight: number } & (
  | CallEvent
  | ({ kind: 'call_started' } & CallStarted)
  | { kind: 'turn_started'; turn_id: string }
  | { kind: 'turn_ended'; turn_id: string; reason: string }
  | { kind: 'sandbox_created'; metadata: Sandbox['metadata'] }
  | { kind: 'sandbox_ended' }
  | { kind: 'gap' }
);
