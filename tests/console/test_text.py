"""Text is always text, in both languages and at every width."""

import re
from urllib.parse import quote

from playwright.sync_api import expect
from shop import CANCELLING, IN_DOWNTOWN, MARKUP, RENTALS, Clerk
from tab import PHONE, TOO_WIDE
from world import call

RENDER = """async (texts) => {
  const { markdown } = await import("./console/ui/markdown.js");
  return texts.map((text) => markdown(text).innerHTML.replace(/ (title|target|rel|tabindex|class)="[^"]*"/g, ""));
}"""
TABLES = """async () => {
  await Promise.all(["index", "brand/visitor/words"].map((it) => import(`./console/modules/${it}.js`)));
  return Object.values((await import("./console/core/i18n.js")).tables);
}"""


def rename_rentals(shop, name):
    file = shop.file()
    downtown = next(it for it in file["communities"] if it["id"] == "downtown")
    next(it for it in downtown["rooms"] if it["id"] == "rentals").update(name=name, context=name)
    shop.apply(file)


def test_markup_in_a_name_a_reply_and_a_card_is_shown_as_text(tab, shop):
    rename_rentals(shop, MARKUP)
    Clerk.on("Say", f"Here: {MARKUP}")
    Clerk.on("Cancel", [call("cancel_booking", booking_number=MARKUP)])
    shop.task(f"Cancel {MARKUP}")
    tab.sign_in().click_at(IN_DOWNTOWN)
    expect(tab.place().get_by_role("heading")).to_have_text(MARKUP)
    reply = tab.say(f"Say {MARKUP}")
    expect(reply.locator(".prose")).to_have_text(f"Here: {MARKUP}")
    expect(tab.page.locator("main img")).to_have_count(0)
    for address, holder in [("board", ".card > a"), ("board", ".arguments"), (f"rooms/{RENTALS}", ".page h2")]:
        tab.go(address)
        expect(tab.page.locator(holder)).to_contain_text(MARKUP)
        expect(tab.page.locator("main img")).to_have_count(0)


def test_a_name_cannot_turn_text_round(tab, shop):
    rename_rentals(shop, "Rent\u202esla\u2067")
    tab.sign_in().click_at(IN_DOWNTOWN)
    expect(tab.place().get_by_role("heading")).to_have_text("Rentsla")


def test_markdown_is_rendered_and_hostile_text_is_not(tab, shop):
    cases = {
        "**a *b* c** `<i>` ~~d~~": "<p><strong>a <em>b</em> c</strong> <code>&lt;i&gt;</code> <s>d</s></p>",
        r"2 * 3 * 4, snake_case_name, \*x\*": "<p>2 * 3 * 4, snake_case_name, *x*</p>",
        "# T\n- a\n  - b\n\n3. c": '<h4>T</h4><ul><li><p>a</p><ul><li><p>b</p></li></ul></li></ul><ol start="3">'
        "<li><p>c</p></li></ol>",
        "> q\n\n---\n```js\n**<b>\n": "<blockquote><p>q</p></blockquote><hr><pre><code>**&lt;b&gt;\n</code></pre>",
        "|a|\n|-|\n|b|": "<div><table><thead><tr><th>a</th></tr></thead><tbody><tr><td>b</td></tr></tbody></table></div>",
        "见https://a.test/b。": '<p>见<a href="https://a.test/b">https://a.test/b</a>。</p>',
        "![cat](https://a.test/c.png)": '<p><a href="https://a.test/c.png">cat</a></p>',
        '[a](https://a.test/"onclick="x)': '<p><a href="https://a.test/%22onclick=%22x">a</a></p>',
        "<script>alert(1)</script>": "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>",
    }
    cases["__a _b_ c__ d__e__"] = "<p><strong>a <em>b</em> c</strong> d__e__</p>"
    for before, address, after in [
        ("", "https://a.test/wiki/Zürich", ", and"),
        ("", "https://a.test/wiki/Bicycle_(disambiguation)", "."),
        ("(see ", "https://a.test/b", ")"),
        ("(", "https://a.test/b_(c)", ")"),
        ("见", "https://a.test/wiki/自行车", "。"),
        ("见", "https://a.test/b", "了解详情"),
    ]:
        cases[before + address + after] = f'<p>{before}<a href="{quote(address, ":/()")}">{address}</a>{after}</p>'
    for target in [
        "javascript:alert(1)",
        "JaVaScRiPt:x",
        "\x01javascript:x",
        "data:text/html,x",
        "//a.test",
        "#/sign-in/x",
    ]:
        cases[f"[a]({target})"] = f"<p>[a]({target})</p>"
    tab.page.goto(shop.url)
    assert tab.page.evaluate(RENDER, list(cases)) == list(cases.values())

    units = [">", "- ", "[", "**a", "`a``", "_a ", "__a ", "[a](", "|-\n", "http://", "http://(", " "]
    floods = [unit * 60_000 + "end" for unit in units]
    assert [it for it in tab.page.evaluate(RENDER, floods) if "end" not in it[-200:]] == []


def test_both_languages_have_the_same_keys_and_values(tab, shop):
    tab.page.goto(shop.url)
    english, chinese = tab.page.evaluate(TABLES)
    assert list(english) == list(chinese)
    for key, words in english.items():
        assert set(re.findall(r"{\w+}", words)) == set(re.findall(r"{\w+}", chinese[key])), key
        assert re.search(r"[\u4e00-\u9fff]", chinese[key]), key


def test_chinese_follows_the_browser_and_changing_it_keeps_a_draft(new_tab):
    tab = new_tab(locale="zh-CN").sign_in()
    expect(tab.page.get_by_role("navigation").get_by_role("link")).to_have_text(
        ["地图", "看板", "收件箱", "房间", "集群"]
    )
    tab.click_at(IN_DOWNTOWN)
    expect(tab.place()).to_contain_text("均无主题匹配")
    reply = tab.say("My brakes squeak.")
    reply.get_by_text("为何是此房间").click()
    expect(reply).to_contain_text("主题“brakes”匹配")

    box = tab.page.locator(".composer textarea")
    box.fill("你好")
    box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    tab.button("账户与设置").click()
    tab.page.get_by_role("radio", name="English").click()
    expect(tab.page.get_by_label("Write a message")).to_have_value("你好")
    expect(tab.page.locator("html")).to_have_attribute("lang", "en")


def test_the_theme_follows_the_system_until_one_is_chosen(new_tab):
    tab = new_tab(color_scheme="dark").sign_in()
    body = tab.page.locator("body")
    expect(body).to_have_css("background-color", "rgb(12, 20, 26)")
    tab.button("Account and settings").click()
    tab.page.get_by_role("radio", name="Light").check()
    tab.page.reload()
    expect(body).to_have_css("background-color", "rgb(244, 246, 247)")


def test_no_view_scrolls_sideways_on_a_phone(new_tab, shop):
    long = "Donaudampfschifffahrt" * 6
    rename_rentals(shop, long)
    Clerk.on("Cancel", CANCELLING)
    Clerk.on("Say", f"{long}\n\n|{long}|{long}|\n|-|-|\n\n```\n{long}")
    task = shop.task(f"Cancel {long}", depends_on=[shop.task(f"Say {long}", user=long)["id"]], user=long)
    conversation = shop.chat(f"Say {long}", user=long)["conversation_id"]
    shop.call("POST", f"/v1/conversations/{conversation}/mode", {"mode": "human", "reason": long})
    shop.call("POST", "/v1/knowledge", {"scope": RENTALS, "title": long, "text": long})
    tab = new_tab(viewport=PHONE, has_touch=True).sign_in(f"map/{RENTALS}")
    tab.say(f"Say {long}")
    for address, last in [
        ("map", ".line pre"),
        ("board", ".wait"),
        (f"board/{task['id']}", "dialog:has(.graph) .span"),
        ("inbox", ".rows a"),
        (f"inbox/{conversation}", ".line pre"),
        ("rooms", ".rows a"),
        (f"rooms/{RENTALS}", ".page:has(.documents li):has(.chart) .meter"),
        ("cluster", ".placed a"),
    ]:
        tab.go(address)
        expect(tab.page.locator(last).first).to_be_visible()
        assert tab.page.evaluate(TOO_WIDE) == [], address
