declare namespace Api {
  type Resource = { id: string; name: string; slot_minutes: number };
  type Calendar = { timezone: string; shared: boolean; resources: Resource[] };
  type Slot = { resource: string; start: string; end: string };
  type Booking = Slot & {
    id: string;
    room: string;
    timezone: string;
    name: string | null;
    note: string | null;
    agent: string | null;
    user: string | null;
  };
  type CalendarFeed = { id: string; path?: string; resource: string | null; created_at: string };
}
