declare namespace Api {
  type Post = {
    id: string;
    room: string;
    reply_to: string | null;
    text: string;
    by: "staff" | "agent" | "person";
    name: string | null;
    user: string | null;
    own: boolean;
    state: "published" | "pending" | "hidden" | "deleted";
    pinned: boolean;
    replies: number;
    reactions: Record<string, number>;
    own_reactions: string[];
    reports: number | null;
    created_at: string;
  };
}
