//! Words that say little about a subject: grammar, greetings and the padding of a question.
//!
//! A large collection shows which words are common, but one of two sentences cannot. They are indexed like any other,
//! and weigh little in a query.

use std::collections::HashSet;
use std::sync::LazyLock;

/// The most characters in one of the words that have no spaces around them.
pub(crate) const UNSPACED_LENGTH_MAX: usize = 5;

const ENGLISH: &str = "a about actually after again all also am an and another any anybody anyone anything anyway are \
    arent around as at be because been before being both but by can cannot cant could couldnt d did didnt do does \
    doesnt doing done dont each either else even ever every for from get gets getting go goes going got had has have \
    havent having he her here hers him his how however i if im in into is isnt it its itself ive just kind know let \
    lets like ll look looking m many may maybe me might mine more most much must my myself need no nor not now of off \
    on once one only onto or other our ours out over own perhaps quite rather re really s said same say shall she \
    should so some somebody someone something still such tell than that thats the their theirs them then there these \
    they thing things think this those though through to too up us ve very want wanted wants was wasnt way we well \
    were what whats when where whether which while who whom whose why will with without wonder wondering wont would \
    wouldnt yet you your yours \
    afternoon bye cheers cool dear evening fine good goodbye great hello hey hi morning nice oh ok okay please sorry \
    sure thank thanks yeah yes";

/// Spanish, French, German, Italian and Portuguese, less any that is also an English word.
const EUROPEAN: &str = "au aux avec bitte bonjour ce che ciao como cual da danke das de del dem der di du ein eine el \
    en es est et fur gracias grazie hallo hola ich il ist je l la las le les los merci mit nao nicht obrigado ola \
    para por qu que quel quelle qui se sie sind um uma un una und une vous wie y zu";

const CHINESE: &str = "的 了 是 我 你 您 他 她 它 们 們 吗 嗎 呢 吧 啊 呀 嗯 哦 么 麼 怎 什 哪 谁 誰 这 這 那 些 个 個 在 和 与 \
    與 或 也 都 就 还 還 又 很 把 被 给 給 让 讓 想 要 能 可 以 有 没 沒 不 请 請 好 得 样 樣 谢谢 謝謝 再见 再見 请问 請問 如何 为什 \
    為什 多少 时候 時候 一下 知道 应该 應該 需要 早上 晚上 今天 如果 但是 因为 因為 所以 告诉 告訴";

const JAPANESE: &str =
    "の は が を に で と も か です ます ません して ください こんにちは こんばんは おはよう ありがとう ござい 私 何";

const KOREAN: &str = "은 는 이 가 을 를 의 에 요 입니다 습니다 합니다 인가요 하나요 안녕하세요 감사합니다 어떻게 무엇";

const THAI: &str = "ครับ ค่ะ คะ ไหม สวัสดี ขอบคุณ อะไร ที่ และ ของ ได้ เป็น";

pub(crate) fn is_word(folded: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        [ENGLISH, EUROPEAN, CHINESE, JAPANESE, KOREAN, THAI].iter().flat_map(|words| words.split(' ')).collect()
    });
    WORDS.contains(folded)
}
