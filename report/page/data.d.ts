// What chanwatch writes into the page. docs/reference/findings.md defines the fields that the JSON lines have too.

interface PageData {
  command: "run" | "attach" | "scan" | "replay" | "check";
  program: string;
  /** Files under this folder are shown relative to it. */
  base: string;
  /** The prefix of the standard library's file names, or "". */
  goroot: string;
  written: string;
  notes: string[];
  /** Null for check. */
  summary: LiveSummary | null;
  /** The live findings, worst first. */
  findings: Finding[];
  offline: { summary: CheckSummary; findings: Finding[] } | null;
  automata: Automaton[];
  /** By file, then by line number. Any of them may be missing. */
  sources: Record<string, Record<string, string>>;
}

interface Place {
  file: string;
  line: number;
  function: string;
}

interface Related extends Place {
  role: "made" | "closed" | "last-counterpart" | "counterpart" | "blocked" | "cycle" | "expected" | "panic" | "seen" |
    "guard" | "holder" | "possible-holder" | "releaser" | "shutdown";
  message: string;
  goroutine: number | null;
}

interface Finding {
  /** Not unique. */
  id: string;
  kind: string;
  certainty: "proven" | "suspected" | "possible";
  proof: string;
  operation: string;
  headline: string;
  /** False for what lingers, unless --lingering was given. */
  counted: boolean;
  message: string;
  site: Place;
  created_at: Place | null;
  count: number;
  goroutines: number[];
  stack: Place[];
  related: Related[];
  time: string;
  at_exit: boolean;
  root_cause: boolean;
  cycle: number[];
  waited_ms: number | null;
  pinned_bytes: number | null;
  labels: Record<string, string[]>;
  chain?: string | null;
  predicted_by?: string | null;
  persistence?: string | null;
  assuming?: string | null;
  ignored?: string | null;
  /** The trace is a lasso: from this step on, it repeats for ever. */
  repeats_from?: number | null;
  /** The addresses of the first goroutine's channels or locks. */
  waits_on: string[];
  counts: [seconds: number, count: number][];
  growth_per_minute: number;
  trace: Step[];
  /** Innermost first. */
  frames: AutomatonFrame[];
}

interface Step extends Place {
  goroutine: number;
  action: string;
  operation: string;
  /** The channel of a live event. */
  object: string | null;
  /** The goroutine that was started, or the partner of an offline rendezvous. */
  peer: number | null;
  seconds: number | null;
  /** In a model with data: variables, after the step. */
  values?: Record<string, string>;
}

interface Automaton {
  function: string;
  file: string;
  truncated: boolean;
  start: number | null;
  may_end: boolean[];
  transitions: { from: number; to: number; label: string; line: number }[];
}

interface AutomatonFrame {
  automaton: number;
  line: number;
  /** Where the goroutine is. */
  states: number[];
  /** What it waits to take or, in an outer frame, the call in progress. */
  transitions: number[];
}

interface UnprovenGroup {
  count: number;
  growth: number;
  state: string;
  site: Place;
  created_at: Place | null;
  why: string;
  route: string[];
  standing: "suspect" | "waiting" | "idle" | "server" | "moving";
  rank_reason: string;
  stack: Place[];
  related: Related[];
  waited_ms: number | null;
  labels: Record<string, string[]>;
  peers: string[];
}

interface ChainStep {
  goroutine: number;
  count: number;
  state: string;
  site: Place;
  object: string | null;
  role: "holder" | "possible-holder" | "writer" | "releaser" | null;
  role_at: Place | null;
}

interface WaitChain {
  text: string;
  waiting: number;
  proven: boolean;
  steps: ChainStep[];
  end: string;
  back_to: ChainStep | null;
  related: Related[];
}

interface Prediction {
  id: string;
  kind: string;
  site: Place;
  seen: boolean;
}

interface LiveSummary {
  findings: number;
  suspected: number;
  lingering: number;
  goroutines: number;
  events: number;
  dropped: number;
  pauses: number;
  max_pause_ms: number;
  model: "none" | "matches" | "differs";
  differing_functions: number;
  unproven: UnprovenGroup[];
  chains: WaitChain[];
  piling_up: string[];
  watched_seconds: number;
  inconclusive: string | null;
  predictions: Prediction[];
  tracing: { traced: string[]; shed: { operation: string; sites: number; traced_sites: number }[] } | null;
}

interface CheckSummary {
  findings: number;
  ignored: number;
  hidden: number;
  states: number;
  properties: Record<string, "holds" | "fails" | "unknown">;
  notes: Record<string, string>;
  classic: boolean;
  k: number | null;
  parameters: string | null;
  fragments: { held: number; failed: number; unknown: number; cached: number };
  unknown_reasons: Record<string, number>;
  unknown_fragments: { name: string; site: Place; reason: string }[];
}

// What the page makes of it.

type Child = Node | string | null | undefined | false;

/** Also the name of a colour in page.css. */
type Tone = "proven" | "suspected" | "possible" | "good" | "plain";

/** A finding, and where the page lists it. */
interface Entry {
  finding: Finding;
  /** From 1, by harm. */
  rank: number;
  /** The URL fragment that selects it. */
  address: string;
}

interface Catalogue {
  data: PageData;
  live: Entry[];
  offline: Entry[];
  /** The live finding in which a goroutine waits. */
  waiters: Map<number, Entry>;
}

interface View {
  name: string;
  title: string;
  count: number | null;
  root: HTMLElement;
  /** Called once the root is in the document, with the rank that the URL names. */
  show?: (rank: number) => void;
  onKey?: (event: KeyboardEvent) => void;
}

interface Size {
  width: number;
  height: number;
}

interface Point {
  x: number;
  y: number;
}

/** A node, an edge's label, or a place where an edge crosses a layer. `x` and `y` are its centre. */
interface Cell extends Size, Point {
  layer: number;
  /** Room on the right, for self-loops. */
  overhang: number;
  above: Cell[];
  below: Cell[];
}

interface GraphLayout extends Size {
  nodes: Cell[];
  /** An edge has two points in each layer that it touches. A self-loop has one, on its node's right side. */
  edges: { label: Point; points: Point[] }[];
}

interface Outline extends Size {
  round?: boolean;
}

interface GraphNode extends Outline {
  /** Drawn around the origin. */
  drawing: SVGElement;
}

interface GraphEdge {
  from: number;
  to: number;
  lines: string[];
  style: string;
}

interface Graph {
  nodes: GraphNode[];
  edges: GraphEdge[];
}

interface WaitGraph extends Graph {
  catalogue: Catalogue;
  selected: Entry;
  /** The node of each finding, and of each goroutine in a cycle. */
  drawn: Map<Entry | number, number>;
}

interface Lane {
  title: string;
  subtitle: string;
  style: string;
  x: number;
  width: number;
}
