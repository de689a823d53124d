use super::*;

const SHOP: [&str; 3] = ["A refund takes a week.", "The shop opens at nine.", "Frame XL-58."];

#[test]
fn either_kind_of_evidence_finds_a_chunk() {
    let (index, _folder) = index_of(&SHOP);
    assert_eq!((index.lag(), index.pending(9).unwrap().len()), (0, 0));
    assert_eq!(embed(&index, topics), SHOP);
    assert_eq!(found_by_both(&index, "Can I have my money back?"), [0]);
    assert_eq!(found_by_both(&index, "XL-58"), [2]);
    assert!(found_by_both(&index, "hello").is_empty());
    let vector = topics("hours");
    assert_eq!(ids(index.search(&Query { vector: Some(&vector), keywords: false, ..query("XL-58") }).unwrap()), [1]);
}

#[test]
fn a_model_that_finds_everything_alike_gets_the_same_threshold() {
    let crowded = |text: &str| {
        let mut vector = topics(text);
        let length = vector.iter().map(|it| it * it).sum::<f32>().sqrt();
        vector[3] = 2.0 * length;
        vector
    };
    let (index, _folder) = index_of(&SHOP[..2]);
    embed(&index, crowded);
    let found = |text| ids(index.search(&Query { vector: Some(&crowded(text)), ..query(text) }).unwrap());
    assert_eq!((found("money back"), found("hello")), (vec![0], vec![]));
}

#[test]
fn a_chunk_without_a_vector_is_not_buried() {
    let (index, _folder) = index_of(&["Bicycles for sale.", "Bicycles for hire.", "Bicycle tours."]);
    embed(&index, |text| topics(text).iter().zip(topics("hours")).map(|(a, b)| a + b).collect());
    index.update(vec![put(9, "Bike insurance is ten euros.")], 2).unwrap();
    assert_eq!((index.lag(), found_by_both(&index, "bike insurance")[0]), (1, 9));
}

#[test]
fn only_new_text_is_embedded() {
    let (index, _folder) = index_of(&["# A\nOne.\n# B\nTwo.", "Shared.", "Shared."]);
    index.use_model(Some(MODEL));
    assert_eq!((index.lag(), index.pending(1).unwrap().len(), index.pending(0).unwrap().len()), (4, 1, 0));
    assert_eq!(embed(&index, topics), ["A\nOne.", "B\nTwo.", "Shared."]);
    index.update(vec![put(0, "# A\nOne.\n# B\nThree."), Change::Remove { id: 1 }], 2).unwrap();
    assert_eq!(embed(&index, topics), ["B\nThree."]);
    // Its vector went with it.
    index.update(vec![put(5, "# B\nTwo.")], 3).unwrap();
    assert_eq!(embed(&index, topics), ["B\nTwo."]);
}

#[test]
fn a_late_vector_is_not_given_to_another_chunk() {
    let (index, _folder) = index_of(&SHOP[..1]);
    index.use_model(Some(MODEL));
    let late: Vec<_> = index.pending(99).unwrap().iter().map(|it| (it.key, topics(&it.text))).collect();
    index.put_vectors("another", late.clone()).unwrap();
    assert_eq!(index.lag(), 1);
    index.update(vec![Change::Remove { id: 0 }], 2).unwrap();
    index.update(vec![put(1, SHOP[1])], 3).unwrap();
    index.put_vectors(MODEL, late).unwrap();
    assert_eq!((index.lag(), found_by_both(&index, "money back")), (1, vec![]));
}

#[test]
fn another_model_starts_again() {
    let (index, folder) = index_of(&SHOP);
    embed(&index, topics);
    index.use_model(Some("another"));
    assert_eq!((index.lag(), found_by_both(&index, "money back")), (3, vec![]));
    assert_eq!(embed(&index, topics).len(), 3);
    index.use_model(None);
    assert!(index.lag() == 0 && !folder.path().join("vectors").exists());
}

#[test]
fn a_server_that_changes_its_model_is_noticed_by_a_query() {
    let shorter = |text: &str| topics(text)[..500].to_vec();
    let (index, _folder) = index_of(&SHOP);
    embed(&index, topics);
    let found = |text| ids(index.search(&Query { vector: Some(&shorter(text)), ..query(text) }).unwrap());
    assert_eq!(found("refund"), [0]);
    // One stray query costs nothing.
    assert_eq!((index.lag(), embed(&index, topics).len()), (1, 0));
    assert!(found("money back").is_empty());
    assert_eq!(embed(&index, |text| [shorter(text)[..499].to_vec(), vec![0.01]].concat()), SHOP);
    assert_eq!(found("money back"), [0]);
}

#[test]
fn useless_vectors_leave_the_keywords_working() {
    for vector in [vec![], vec![0.0; 4], vec![f32::NAN, 1.0], vec![f32::INFINITY], vec![1.0; 4]] {
        let (index, folder) = index_of(&SHOP);
        assert_eq!(embed(&index, |_| vector.clone()).len(), 3);
        drop(index);
        let index = Index::open(folder.path()).unwrap();
        assert_eq!(index.lag(), 0);
        assert_eq!(ids(index.search(&Query { vector: Some(&vector), ..query("refund") }).unwrap()), [0]);
    }
    let (index, _folder) = index_of(&SHOP);
    index.use_model(Some(MODEL));
    let error = index.put_vectors(MODEL, vec![(0, vec![1.0]), (1, vec![1.0, 2.0])]).unwrap_err();
    assert_eq!(error.to_string(), "the search index failed: `topics` gave vectors of both 1 and 2 dimensions");
}

#[test]
fn searches_go_on_during_an_update_and_see_none_of_it_or_all() {
    let (index, _folder) = index_of(&SHOP);
    embed(&index, topics);
    let changes = (10..3000).map(|id| put(id, &format!("Bicycle {id}."))).collect();
    let query = Query { limit: 9999, threshold: 0.0, ..query("bicycle") };
    let mut meanwhile = 0;
    std::thread::scope(|scope| {
        let update = scope.spawn(|| index.update(changes, 2).unwrap());
        while !update.is_finished() {
            assert_eq!(found_by_both(&index, "money back"), [0]);
            let count = index.search(&query).unwrap().len();
            assert!(count == 0 || count == 2990);
            meanwhile += usize::from(count == 0);
        }
    });
    assert!(meanwhile > 1);
}
