use super::*;

const NONE: [u128; 0] = [];

#[test]
fn words_are_found_in_any_script_and_spelling() {
    let cases: &[(&str, &[&str])] = &[
        ("The warranty lasts TWO-YEARS.", &["How long is the warranty?", "WARRANTIES", "lasting"]),
        ("Frame size is XL-58.", &["What is my frame size?", "XL-58", "xl58", "ｘｌ－５８", "XL 58"]),
        ("本店提供自行车维修和保养服务。", &["维修", "车", "请问你们能修自行车吗？"]),
        ("购买后七天内可以申请退款。", &["退款", "退"]),
        ("駐車場はビルの地下にあります。", &["駐車場はどこですか", "ﾋﾞﾙ"]),
        ("배송은 사흘이 걸립니다.", &["배송", "배송이 얼마나 걸리나요?"]),
        ("ร้านเปิดทุกวันยกเว้นวันจันทร์", &["วันจันทร์", "ร้านเปิดไหม"]),
        ("Crème brûlée at Zoë's, Hauptstraße.", &["creme", "zoe", "HAUPTSTRASSE", "bru\u{302}le\u{301}e"]),
        ("Доставка бесплатна.", &["ДОСТАВКА"]),
        ("किराया सौ रुपये है।", &["किराया"]),
        ("支持iPhone15充电", &["iphone 15", "充电"]),
    ];
    let (index, _folder) = index_of(&cases.iter().map(|case| case.0).collect::<Vec<_>>());
    for (id, (text, questions)) in (0..).zip(cases) {
        let (alone, _folder) = index_of(&[text]);
        for question in *questions {
            assert_eq!(found(&index, question).first(), Some(&id), "{question}");
            assert_eq!(found(&alone, question), [0], "{question}");
        }
    }
}

#[test]
fn small_talk_and_other_subjects_find_nothing() {
    let (index, _folder) =
        index_of(&["Hello! This is the warranty, and it is good for you.", "你好，我们的保修期是两年。"]);
    for text in
        ["hello", "How are you?", "What is the capital of Peru?", "你好", "我的猫是黑色的", "", " ", "\"*:(", "\0"]
    {
        assert_eq!(found(&index, text), NONE, "{text}");
    }
    assert_eq!(ids(index.search(&Query { threshold: 0.0, ..query("hello") }).unwrap()), [0]);
}

#[test]
fn a_few_words_of_a_long_message_are_enough() {
    let (index, _folder) = index_of(&["The warranty lasts two years.", "Parking is behind the shop."]);
    let chat = "My brother stayed all weekend, we dug the garden, and then his car broke down near the station. ";
    let noise: String = (0..12_000).map(|n| format!("w{n} ")).collect();
    for text in
        [format!("{chat}I forget how the warranty works. {chat}"), format!("{noise}. Is there a warranty? {noise}")]
    {
        assert_eq!(found(&index, &text), [0]);
    }
    assert_eq!(found(&index, chat), NONE);
}

#[test]
fn titles_and_headings_count_and_codes_are_told_apart() {
    let (index, _folder) = index_of(&["Size XL-56.", "Size XL-58.", "Size S-58."]);
    assert_eq!(found(&index, "XL-58")[0], 1);
    let (title, text) = ("Handbook".into(), "# Repairs\n## Brakes\nTwenty euros.".into());
    index.update(vec![Change::Put { id: 7, shelf: "shop".into(), audience: vec![], title, text }], 2).unwrap();
    for text in ["handbook", "repair", "brake"] {
        let hit = index.search(&query(text)).unwrap().remove(0);
        assert_eq!([hit.title, hit.heading, hit.text], ["Handbook", "Repairs > Brakes", "Twenty euros."]);
    }
}

#[test]
fn what_is_hidden_changes_neither_hits_nor_scores() {
    let (index, _folder) = index_of(&["The code is posted on the long wall by the door."]);
    let alone = index.search(&query("code")).unwrap();
    let secret = |id, shelf: &str, audience: &[&str]| Change::Put {
        id,
        shelf: shelf.into(),
        audience: audience.iter().map(|it| it.to_string()).collect(),
        title: String::new(),
        text: "Code.".into(),
    };
    let mut changes: Vec<_> = (10..300).map(|id| secret(id, "shop/east", &[])).collect();
    changes.extend([secret(1, "shop", &["staff", "owners"]), secret(2, "shop", &["*"]), secret(3, "", &[])]);
    index.update(changes, 2).unwrap();
    let seen_by = |audiences| index.search(&Query { audiences, ..query("code") }).unwrap();
    assert_eq!(seen_by(Some(&[])), alone);
    let (owners, shelves) = (["owners".to_owned()], ["shop/east".to_owned(), "shop/east".to_owned()]);
    assert_eq!(ids(seen_by(Some(&owners))), [1, 0]);
    assert_eq!(ids(seen_by(None)), [1, 2, 0]);
    assert_eq!(index.search(&Query { shelves: &[], ..query("code") }).unwrap(), []);
    let east = |limit| index.search(&Query { shelves: &shelves, limit, threshold: 0.0, ..query("code") }).unwrap();
    assert_eq!((east(0).len(), ids(east(2)), east(usize::MAX).len()), (0, vec![10, 11], 290));
}

#[test]
fn changes_apply_in_order() {
    let (index, _folder) = index_of(&["Apples.", "Pears."]);
    let changes = vec![put(0, "Plums."), put(0, "Figs."), put(2, "Limes."), Change::Remove { id: 2 }];
    index.update(changes, 9).unwrap();
    assert_eq!(["apples", "plums", "figs", "limes", "pears"].map(|it| found(&index, it).len()), [0, 0, 1, 0, 1]);
    assert!(index.has_any(query("").shelves) && !index.has_any(&["sho".into()]));
    index.update([0, 1, 5].map(|id| Change::Remove { id }).into(), 10).unwrap();
    assert!(!index.has_any(query("").shelves));
    index.update(Vec::new(), 11).unwrap();
    assert_eq!(index.revision(), 11);
}

#[test]
fn nodes_agree_however_the_documents_reached_them() {
    let words = ["refund", "bike", "hours", "wheel", "chain", "saddle"];
    let (gradual, folder) = index_of(&[]);
    let mut texts = std::collections::BTreeMap::new();
    let mut random = Random(7);
    for revision in 2..80 {
        let id = random.below(30) as u128;
        let text = format!("{} {}. ", words[random.below(6)], words[random.below(6)]).repeat(1 + random.below(90));
        let change = if random.below(5) == 0 { Change::Remove { id } } else { put(id, &text) };
        texts.insert(id, change.clone());
        gradual.update(vec![change], revision).unwrap();
        if revision % 7 == 0 {
            embed(&gradual, topics);
        }
    }
    let (at_once, _folder) = index_of(&[]);
    at_once.update(texts.into_values().rev().collect(), 2).unwrap();
    embed(&gradual, topics);
    embed(&at_once, topics);
    for text in words {
        let vector = topics(text);
        let query = Query { vector: Some(&vector), limit: 50, threshold: 0.0, ..query(text) };
        assert!(gradual.search(&query).unwrap().len() > 1);
        assert_eq!(gradual.search(&query), at_once.search(&query));
    }
    assert!(std::fs::read_dir(folder.path().join("keywords")).unwrap().count() < 100, "segments are not merged");
}

#[test]
fn a_subject_that_every_chunk_shares_is_found_and_a_greeting_still_is_not() {
    let texts: Vec<_> =
        (0..300).map(|number| format!("The warranty is on page {number}. 保修见第{number}页。")).collect();
    let (index, _folder) = index_of(&texts.iter().map(String::as_str).collect::<Vec<_>>());
    for question in ["warranty", "How long is the warranty?", "保修多久？"] {
        assert_eq!(found(&index, question).len(), 5, "{question}");
    }
    assert_eq!((found(&index, "Hello, is the sun on?"), found(&index, "warranty 123")), (vec![], vec![123]));
}
