use encoding_rs::{GBK, SHIFT_JIS};

use super::{refused, text, utf_16};

#[test]
fn a_page_keeps_its_structure_and_loses_its_furniture() {
    let page = "<!DOCTYPE html><title>Shop</title><style>p{}</style><script>var a = '<p>x</p>'</script>
        <nav><a href=/>Home</a></nav><div role=navigation>Menu</div><!-- note -->
        <h1>Re<b>pairs</b><a href=#r>¶</a></h1>
        <p>Fish &amp; chips,\n  10<sup>3</sup> <s>9</s> 7<br># not a heading<p>自行车\n维修
        <ol start=3><li><p>one<ul><li>inner</ul><li>two</ol>
        <pre># code\n  kept</pre><footer>Open daily</footer>";
    assert_eq!(
        text("saved.txt", page),
        "# Repairs\n\nFish & chips, 10^3 ~~9~~ 7\n\\# not a heading\n\n自行车维修\n\n3. one\n  - inner\n4. two\n\n\
         ```\n# code\n  kept\n```\n\nOpen daily\n"
    );
    assert_eq!(text("a.htm", "<title>Hours</title>8 to 20"), "# Hours\n\n8 to 20\n");
    refused("app.html", "<title>App</title><div id=root></div><script>start()</script>", "no text");
}

#[test]
fn a_cell_stays_with_its_column_through_merges() {
    let table = "<table><tr><th rowspan=2>Bike<th colspan=2>Price<tr><th>hour<th>day
        <tr><td rowspan=2>Tandem<td>9<td>40<tr><td><td><p>35</table>
        <table><tr><th>Phone<td>555<tr><th>Fax<td>556</table>
        <table><tr><td><h2>Layout</h2><td>Text</table>";
    assert_eq!(
        text("a.html", table),
        "Bike: Tandem\nPrice hour: 9\nPrice day: 40\n\nBike: Tandem\nPrice day: 35\n\n\
         Phone | 555\nFax | 556\n\n## Layout\n\nText\n"
    );
}

#[test]
fn a_declared_encoding_is_believed_unless_the_bytes_are_unicode() {
    let page = "<meta http-equiv=Content-Type content='text/html; charset=gb2312'><p>退款";
    assert_eq!(text("a.html", GBK.encode(page).0), "退款\n");
    assert_eq!(text("a.html", page), "退款\n");
    assert_eq!(text("a.html", utf_16(&format!("\u{feff}{page}"), u16::to_le_bytes)), "退款\n");
    assert_eq!(text("a.html", SHIFT_JIS.encode("<META CHARSET=\"Shift_JIS\">修理").0), "修理\n");
}

#[test]
fn deep_nesting_and_vast_merges_are_bounded() {
    assert_eq!(text("a.html", "<span>".repeat(20_000) + "deep"), "deep\n");
    let table = format!("<table><tr><td rowspan=999>{}<td>a{}", "x".repeat(1 << 20), "<tr><td>b".repeat(500));
    refused("a.html", table, "longer than 16 MiB");
}

#[test]
fn a_value_that_spans_columns_stands_under_each() {
    let table = "<table><tr><th>Branch<th>Mon<th>Tue<tr><td colspan=3>North<tr><td>Quay<td colspan=2>9-17</table>";
    assert_eq!(text("a.html", table), "Branch: North\n\nBranch: Quay\nMon: 9-17\nTue: 9-17\n");
}
