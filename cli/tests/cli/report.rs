//! `report`. The core's tests check its figures.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::browser::Browser;
use crate::support::{block_file, checkout, fabreplay, json_of, saved, text_of};

/// The ledger of `core/src/report/tests/scenario.rs`, whose names hold markup.
const MARKUP: &str = "cli/tests/markup";
const CHAINCODE: &str = "<b>cc</b>";
const FUNCTION: &str = "\"><img src=x onerror=document.title='broken'>";
const KEY: &str = "</td></table><script>document.title='broken'</script>&amp;<!--";
const RANGE: &str = "range </style> to <svg onload=document.title='broken'>";

fn report(ledger: impl AsRef<Path>) -> assert_cmd::Command {
    let mut command = fabreplay(&["report"]);
    command.arg(ledger.as_ref());
    command
}

#[test]
fn a_browser_shows_the_charts_and_takes_markup_in_the_ledger_as_text() {
    let Some(mut browser) = Browser::start() else { return };
    let folder = TempDir::new().unwrap();
    let (ledger, file) = (folder.path().join("<u>ledger"), folder.path().join("report.html"));
    std::os::unix::fs::symlink(checkout().join(MARKUP), &ledger).unwrap();
    text_of(report(&ledger).arg("--out").arg(&file), 0);
    browser.open(&file);

    assert_eq!(browser.evaluate("document.title"), "test: fabreplay report");
    assert_eq!(browser.each("script, img, svg, b, u, body style, [src]", "outerHTML"), [""; 0]);
    let keys = browser.each("#keys tbody td:first-child", "innerText");
    assert_eq!([&keys[0], &keys[2]], [KEY, RANGE]);
    let long = keys[1].as_str().unwrap();
    assert!(long.starts_with(r"\u{202e}\x1b[2Jwww") && long.ends_with("w…"), "{long}");
    let names = browser.each("#codes .grouped td:first-child", "innerText");
    assert_eq!(names[..2], [CHAINCODE, FUNCTION]);
    assert!(browser.each("#advice", "innerText")[0].as_str().unwrap().contains(KEY));
    assert_eq!(browser.each("section:last-child h2", "innerText"), ["Advice"]);

    // The three keys lost four, one and one, and block 3 has five invalid and three valid.
    let mut ratio = |selector, side: &str, [first, second]: [usize; 2]| {
        let sizes = browser.each(selector, &format!("getBoundingClientRect().{side}"));
        sizes[first].as_f64().unwrap() / sizes[second].as_f64().unwrap()
    };
    assert!((ratio("#keys .bar i", "width", [0, 2]) - 2.0).abs() < 0.05);
    assert!((ratio("#rates .columns i", "height", [3, 2]) - 5.0 / 3.0).abs() < 0.05);

    let mut backgrounds = Vec::new();
    for (width, scheme) in [(1280, "light"), (340, "dark")] {
        let screen =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        browser.call("Emulation.setDeviceMetricsOverride", screen);
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        browser.call("Emulation.setEmulatedMedia", json!({"features": features}));
        let fits = "document.documentElement.scrollWidth <= document.documentElement.clientWidth";
        assert_eq!(browser.evaluate(fits), true, "{width}");
        backgrounds.push(browser.evaluate("getComputedStyle(document.body).backgroundColor"));
    }
    assert_ne!(backgrounds[0], backgrounds[1]);

    // A browser drops what it does not understand in a style sheet, and says nothing.
    let style = browser.evaluate("document.querySelector('style').textContent");
    let blocks = style.as_str().unwrap().split('}').filter_map(|text| text.rsplit_once('{'));
    let declarations = blocks.flat_map(|(_, block)| block.split(';')).map(str::trim);
    let declarations: Vec<_> = declarations.filter(|text| !text.is_empty()).collect();
    assert!(declarations.len() > 100);
    let unknown = format!("{}.filter(it => !CSS.supports(it))", json!(declarations));
    assert_eq!(browser.evaluate(&unknown), json!([]));

    let requests = browser.events("Network.requestWillBeSent").map(|it| &it["request"]["url"]);
    assert_eq!(requests.collect::<Vec<_>>(), [&format!("file://{}", file.display())]);
    assert_eq!(browser.events("Log.entryAdded").collect::<Vec<_>>(), [&Value::Null; 0]);
}

#[test]
fn text_and_json() {
    let text = text_of(&mut report(MARKUP), 0);
    assert!(text.chars().all(|c| matches!(c, '\n' | ' '..='~' | '…')), "{text}");
    insta::assert_snapshot!("text", text);

    let mut json = json_of(report(MARKUP).args(["--top", "1"]), 0);
    json["rates"]["bins"].as_array_mut().unwrap().truncate(1);
    assert_eq!(json["conflicts"]["keys"][0]["key"], KEY);
    let audit = json_of(&mut fabreplay(&["audit", MARKUP]), 0);
    assert_eq!(json["audit"].take(), audit["channels"][0]);
    insta::assert_snapshot!("json", format!("{json:#}"));
}

#[test]
fn a_store_needs_no_source_and_keeps_the_findings() {
    let mut bytes = block_file("two-channels", "assets");
    // In the last commit hash.
    *bytes.last_mut().unwrap() ^= 1;
    let ((source, path), folder) = (saved(&bytes), TempDir::new().unwrap());
    let store = folder.path().join("store");
    let audit = json_of(fabreplay(&["audit"]).arg(&path).arg("--store").arg(&store), 1);
    let mut from_source = json_of(&mut report(&path), 0);
    drop(source);

    let from_store = json_of(&mut report(&store), 0);
    from_source["audit"]["path"] = from_store["audit"]["path"].clone();
    assert_eq!(from_store, from_source);
    assert_eq!(from_store["audit"]["findings"], audit["channels"][0]["findings"]);
    assert_eq!(from_store["advice"][0]["kind"], "findings");
    for format in ["text", "html"] {
        let output = report(&store).args(["--format", format]).output().unwrap();
        let page = String::from_utf8(output.stdout).unwrap();
        assert!(page.contains("Not clean: 1 finding") && page.contains("block 7 (commit-hash)"));
        assert!(output.stderr.starts_with(b"warning: the ledger has 1 finding"));
    }
}

#[test]
fn scope_and_assumptions_are_on_the_page() {
    let page = |ledger: &Path, flags: &[&str]| {
        let output = report(ledger).args(flags).args(["--format", "html"]).assert().success();
        String::from_utf8(output.get_output().stdout.clone()).unwrap()
    };
    let assumed = page(Path::new("fixtures/plugin-v2/peer"), &[]);
    assert!(assumed.contains("Incomplete") && assumed.contains("the recorded flag was assumed"));

    assert!(assumed.contains("whose policies are not all known"));

    let (folder, peer) = (TempDir::new().unwrap(), "fixtures/plugin-v2/peer");
    let store = folder.path().join("store");
    let replay = ["replay", peer, "--chaincodes", "plain", "--standard-plugin", "auditcheck"];
    fabreplay(&replay).arg("--store").arg(&store).output().unwrap();
    let sparse = page(&store, &["--from", "4"]);
    for words in ["only &quot;plain&quot;", "of other chaincodes", "only blocks 4 to 13"] {
        assert!(sparse.contains(words), "{words}");
    }

    let start = ["--from-snapshot", "fixtures/codes-v2/snapshots/45"];
    let joined = Path::new("fixtures/from-snapshot-v2/peer");
    let later = page(joined, &start);
    assert!(later.contains("(block 45, not pinned)") && later.contains("Blocks 46 to 84"));
    assert!(page(joined, &[&start[..], &["--through", "45"]].concat()).contains("No blocks"));
}

#[test]
fn losses_to_an_upgrade_are_not_blamed_on_the_contract() {
    let folder = TempDir::new().unwrap();
    let generate = ["generate", "mixed", "--transactions", "3000", "--rate", "40", "--out"];
    text_of(fabreplay(&generate).arg(folder.path()), 0);
    let json = json_of(&mut report(folder.path()), 0);
    assert_eq!(json["conflicts"]["keys"][0]["chaincode"], "_lifecycle");
    let hot = json["advice"].as_array().unwrap().iter().find(|tip| tip["kind"] == "hot-keys");
    assert!(hot.unwrap()["text"].as_str().unwrap().contains("Pause the clients for an upgrade"));
}

#[test]
fn a_file_replaces_only_a_report() {
    let folder = TempDir::new().unwrap();
    let write = |name: &str, status| {
        text_of(report(MARKUP).arg("--out").arg(folder.path().join(name)), status)
    };
    for (name, start) in [("r", "<!DOCTYPE html>"), ("r.TXT", "fabreplay report"), ("r.json", "{")]
    {
        write(name, 0);
        write(name, 0);
        assert!(fs::read_to_string(folder.path().join(name)).unwrap().starts_with(start), "{name}");
    }
    fs::write(folder.path().join("notes.html"), "<!DOCTYPE html>\nmine").unwrap();
    assert!(write("notes.html", 2).contains("it exists and is no report"));
    assert!(write("missing/r.html", 2).contains("not found"));
    assert!(write(".", 2).contains("directory"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 4);

    assert!(text_of(report(MARKUP).args(["--from", "8"]), 2).contains("has no block 8"));
    assert!(text_of(report(MARKUP).args(["--from", "3", "--through", "2"]), 2).contains("after"));
}

#[test]
fn larger_blocks_are_advised_only_where_they_would_fill() {
    for (rate, is_advised) in [("100", true), ("0.2", false)] {
        let folder = TempDir::new().unwrap();
        let generate = ["generate", "transfer", "--transactions", "30", "--rate", rate];
        let flags = ["--block-transactions", "1", "--out"];
        text_of(fabreplay(&generate).args(flags).arg(folder.path()), 0);
        let text = text_of(&mut report(folder.path()), 0);
        assert_eq!(text.contains("Try larger blocks"), is_advised, "{text}");
        assert_eq!(text.contains("at only 1 transaction,"), is_advised, "{text}");
    }
}

#[test]
fn one_transaction_has_no_rate() {
    let text = text_of(report(MARKUP).args(["--through", "0"]), 0);
    assert!(text.contains("too little time") && !text.contains("per second"), "{text}");
}
