use super::*;

#[test]
fn a_room_keeps_its_number_and_a_path_that_comes_back_gets_a_new_one() {
    let first = draft(FILE, None);
    let without = draft(&FILE.replace("      - {id: yard}\n", "").replace("id: east", "id: a"), Some(&first));
    let back = draft(FILE, Some(&without));
    let id = |draft: &Draft, path| draft.layout.room_id(room(&draft.layout, path)).number;
    assert_eq!(id(&first, "west/desk"), id(&back, "west/desk"));
    assert_ne!(id(&first, "west/yard"), id(&back, "west/yard"));
    let removed: Vec<_> = without.removed.iter().filter_map(|&number| first.layout.path_of(number)).collect();
    assert_eq!(removed, ["acme/east/desk", "acme/east/lobby", "acme/east", "acme/west/yard"]);
}

#[test]
fn a_place_that_a_rollback_brought_back_is_known_to_the_next_under_any_id() {
    let first = draft(FILE, None);
    let back_from = |last: &Draft| Draft::restoring(&first.layout, &last.layout, last.next_place);
    let id = |draft: &Draft, path| draft.layout.room_id(room(&draft.layout, path)).number;
    let back = back_from(&draft(&FILE.replace("      - {id: yard}\n", ""), Some(&first)));
    assert_ne!(id(&first, "west/yard"), id(&back, "west/yard"));
    let again = back_from(&draft(&FILE.replace("{id: yard}", "{id: court, was: yard}"), Some(&back)));
    assert_eq!((id(&again, "west/yard"), again.removed), (id(&back, "west/yard"), vec![]));
}
