declare namespace Api {
  type Reach = { recipients: number; quiet: number; capped: number; opted_out: number };
  type Campaign = {
    id: string;
    room: string | null;
    title: string;
    text: string;
    area: object | null;
    on_entering: boolean;
    channel: "inbox" | "webhook";
    at: string | null;
    cron: string | null;
    until: string | null;
    state: "waiting" | "active" | "done" | "cancelled";
    next_at: string | null;
    counts: Record<"sent" | "read" | "held" | "quiet" | "capped" | "opted_out", number>;
    delivering: boolean;
    created_at: string;
  };
  type Subscriber = { rooms: string[]; opted_out_at: string | null };
  type Letter = { id: string; title: string; text: string; sent_at: string; read_at: string | null };
}
