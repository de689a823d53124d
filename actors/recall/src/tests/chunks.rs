use super::*;
use crate::chunk::chunks;

fn cut(text: &str) -> Vec<String> {
    chunks(text).into_iter().map(|it| format!("{}: {}{}", it.headings.join(" > "), it.header, it.text)).collect()
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

#[test]
fn chunks_follow_headings() {
    let text = "\u{feff}Intro.\n\n# Shop #\n## C#\nSharp.\n\nHours\r\n-----\r\nNine.\r\n\nDesk\n====\n#1 desk.\n### Shut\n# End\n";
    assert_eq!(
        cut(text),
        [": Intro.", "Shop > C#: Sharp.", "Shop > Hours: Nine.", "Desk: #1 desk.", "Desk > Shut: Shut", "End: End"]
    );
}

#[test]
fn what_only_looks_like_a_heading_is_text() {
    for text in [
        "````sh\n# a comment\n```\n\n# another\n````\nAfter.",
        "~~~\n# never closed",
        "Run:\n\n    # indented",
        "---\ntitle: Notes\n---\nBody.",
        "One.\n\n---\n\nTwo.",
        "- an item\n---",
    ] {
        assert_eq!(cut(text), [format!(": {text}")]);
    }
    assert!(chunks(&format!("# {}", "word ".repeat(100))).iter().all(|it| it.headings.is_empty()));
}

#[test]
fn a_stop_inside_a_sentence_does_not_end_it() {
    let sentences =
        ["1. Dr. J. Doe paid 3.50, e.g. at a.com. ", "“Why?!” ", "he\nasked…\n", "他说：「好。」", "行！", "End"];
    assert_eq!(crate::sentences::sentences(&sentences.concat()).collect::<Vec<_>>(), sentences);
}

#[test]
fn prose_is_cut_between_sentences() {
    let wrapped = numbered(40, |n| format!("Rule {n} costs 3.50 and is wrapped\nover two lines. "));
    let chinese = numbered(40, |n| format!("第{n}条规定，购买后七天内可以申请退款。"));
    for (text, start, end) in [(wrapped, "Rule", "lines."), (chinese, "第", "。")] {
        let chunks = chunks(&text);
        assert!(chunks.len() > 3);
        assert!(chunks.iter().all(|it| it.text.starts_with(start) && it.text.ends_with(end)), "{chunks:?}");
    }
}

#[test]
fn lists_tables_and_code_stay_whole_with_their_lead() {
    let filler = "Some words come first. ".repeat(14);
    for block in [
        numbered(6, |n| format!("{n}. Step number {n} of six.\n\n")),
        format!("| a | b |\n|---|---|\n{}", numbered(6, |n| format!("| row {n} | value |\n"))),
        format!("```\n{}```", numbered(6, |n| format!("let step{n} = next();\n\n"))),
    ] {
        let block = format!("As follows:\n\n{}", block.trim());
        assert_eq!(chunks(&format!("{filler}\n\n{block}"))[1].text, block);
    }
}

#[test]
fn every_part_of_a_long_table_has_its_header() {
    let header = "| part | price |\n|---|---|\n";
    let table = format!("{header}{}", numbered(100, |n| format!("| P{n} | {n} euros |\n")));
    assert!(cut(&table).len() > 4);
    assert!(cut(&table).iter().all(|it| it.starts_with(&format!(": {header}| P")) && it.ends_with("euros |")));
    let (index, _folder) = index_of(&[&table]);
    let hit = index.search(&query("P57")).unwrap().remove(0);
    assert!(hit.text.starts_with(header) && hit.text.contains("| P57 |") && table.contains(&hit.text[header.len()..]));
}

#[test]
fn a_new_row_changes_few_chunks_and_rows_stay_whole() {
    let rows = numbered(1000, |n| format!("name: Part {n:04}\nnote: In stock. Ships today.\nprice: 12\n\n"));
    let (before, after) =
        (cut(&rows), cut(&format!("name: Part new\nnote: Sold out. Ships in May.\nprice: 12\n\n{rows}")));
    assert!(before.iter().all(|it| it.starts_with(": name") && it.ends_with("price: 12")));
    assert!(after.iter().filter(|it| !before.contains(it)).count() < before.len() / 4);
}

#[test]
fn any_text_is_cut_small_and_none_is_lost() {
    let bits = [
        "word ", "End. ", "\n", "\n\n", "\r", "- ", "| a ", "|-|\n", "```\n", "退款", "。", ":", "\u{301}", "\t", "👍",
    ];
    let mut random = Random(0);
    let mut texts: Vec<String> = (0..100).map(|_| (0..600).map(|_| bits[random.below(bits.len())]).collect()).collect();
    texts.extend(["x", "字", "\u{301}", "word ", "a.", "\n", " ", ")"].map(|bit| format!("a.{}z", bit.repeat(20_000))));
    texts.extend(["", " \n "].map(String::from));
    for text in texts {
        let chunks = chunks(&text);
        assert!(chunks.iter().all(|it| (1..=560).contains(&it.text.chars().count())), "{text:?}");
        let kept: String = chunks.iter().flat_map(|it| it.text.split_whitespace()).collect();
        assert_eq!(kept, text.split_whitespace().collect::<String>());
    }
}

#[test]
fn a_hit_takes_in_its_neighbours_under_its_own_heading() {
    let paragraph = |name| format!("{name} {}", "are here ".repeat(35).trim());
    let [a, b, c, d, e] = ["Anchors", "Buoys", "Cleats", "Davits", "Engines"].map(paragraph);
    let (index, _folder) = index_of(&[&format!("# Deck\n{a}\n\n{b}\n\n{c}\n\n{d}\n# Stern\n{e}")]);
    let texts = |text| index.search(&query(text)).unwrap().into_iter().map(|hit| hit.text).collect::<Vec<_>>();
    let (fore, aft) = (format!("{a}\n\n{b}\n\n{c}"), format!("{b}\n\n{c}\n\n{d}"));
    assert_eq!(texts("buoys"), [&*aft]);
    assert_eq!(texts("davits"), [&*aft]);
    assert_eq!(texts("anchors buoys"), [&*fore]);
    assert_eq!(texts("deck"), [fore, d]);
    assert_eq!(texts("engines"), [e]);
}
