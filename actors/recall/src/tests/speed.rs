//! Measures search over synthetic text and vectors. docs/search.md has the command and the figures.

use std::time::Instant;

use super::*;

const DIMENSIONS: usize = 384;
const CHUNKS_A_DOCUMENT: usize = 100;
const SEARCHES: usize = 300;

/// One of 50,000 words, by Zipf's law, so the commonest are in nearly every chunk.
fn word(random: &mut Random) -> String {
    let mut rank = 50_000_f64.powf(random.below(1 << 20) as f64 / f64::from(1 << 20)) as usize;
    let mut word = String::new();
    while rank > 0 {
        word.extend([b"bdfgklmnprtvz"[rank % 13], b"aiou"[rank / 13 % 4]].map(char::from));
        rank /= 52;
    }
    word
}

fn words(random: &mut Random, count: usize) -> String {
    (0..count).map(|_| word(random)).collect::<Vec<_>>().join(" ")
}

fn vector(text: &str) -> Vec<f32> {
    let mut random = Random(xxhash_rust::xxh3::xxh3_64(text.as_bytes()) >> 1);
    (0..DIMENSIONS).map(|_| random.below(2001) as f32 - 1000.0).collect()
}

/// The process's own memory, without the files that it maps, and its threads.
fn footprint() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let lines = status.lines().filter(|line| line.starts_with("RssAnon") || line.starts_with("Threads"));
    lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

fn report(name: &str, runs: usize, mut run: impl FnMut(usize)) {
    let timed = |n| {
        let start = Instant::now();
        run(n);
        start.elapsed()
    };
    let mut times: Vec<_> = (0..runs).map(timed).collect();
    times.sort();
    println!("  {name}: median {:.2?}, 95th percentile {:.2?}", times[runs / 2], times[runs * 95 / 100]);
}

#[test]
#[ignore = "a measurement, for a release build on a quiet machine"]
fn search_speed() {
    // The child process shows what an index holds after a restart, without what building it left with the allocator.
    if let Some(folder) = std::env::var_os("SEARCH_SPEED_REOPEN") {
        let (before, start) = (footprint(), Instant::now());
        let index = Index::open(folder.as_ref()).unwrap();
        println!("  opening: {:.2?}; before, {before}; after, {}", start.elapsed(), footprint());
        return assert_eq!(index.lag(), 0);
    }
    let mut random = Random(0);
    for chunks in [10_000, 100_000] {
        let (index, folder) = index_of(&[]);
        let start = Instant::now();
        for batch in 0..chunks / CHUNKS_A_DOCUMENT / 10 {
            let mut section = |_| format!("# {}\n{}.\n", words(&mut random, 4), words(&mut random, 60));
            let mut document =
                |n| put((batch * 10 + n) as u128, &(0..CHUNKS_A_DOCUMENT).map(&mut section).collect::<String>());
            index.update((0..10).map(&mut document).collect(), 2).unwrap();
        }
        let indexed = start.elapsed();
        assert_eq!(embed(&index, vector).len(), chunks);
        println!("{chunks} chunks: indexed in {indexed:.1?}, vectors stored in {:.1?}", start.elapsed() - indexed);

        for (name, length, keywords, vectors) in [
            ("both, 10 words", 10, true, true),
            ("keywords, 10 words", 10, true, false),
            ("vectors", 10, false, true),
            ("both, 100 words", 100, true, true),
        ] {
            let texts: Vec<_> = (0..SEARCHES).map(|_| words(&mut random, length)).map(|it| (vector(&it), it)).collect();
            report(name, SEARCHES, |n| {
                let (vector, text) = (vectors.then_some(&texts[n].0[..]), &texts[n].1);
                let query = Query { vector, keywords, audiences: Some(&[]), threshold: 0.0, ..query(text) };
                assert_eq!(index.search(&query).unwrap().len(), 5);
            });
        }
        report("adding one sentence", 60, |n| index.update(vec![put(1 << 64 | n as u128, "A memory.")], 3).unwrap());
        embed(&index, vector);
        report("adding one sentence and its vector", 20, |n| {
            index.update(vec![put(2 << 64 | n as u128, &format!("Memory {n}."))], 4).unwrap();
            embed(&index, vector);
        });
        println!("  after building: {}", footprint());
        drop(index);
        let mut reopen = std::process::Command::new(std::env::current_exe().unwrap());
        reopen.args(["search_speed", "--ignored", "--nocapture"]).env("SEARCH_SPEED_REOPEN", folder.path());
        let output = reopen.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let output = String::from_utf8_lossy(&output.stdout);
        println!("  {}", output.find("opening").and_then(|at| output[at..].lines().next()).unwrap());
    }
}
