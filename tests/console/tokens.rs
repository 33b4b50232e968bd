//! Signing in, and what each scope is shown.

use super::browser::{Browser, ENTER};
use super::{chopping_cluster, guarded};
use crate::support::*;

fn sign_in(browser: &Browser, token: &str) {
    browser.click("Token");
    browser.fill("#token", &format!("{token}{ENTER}"));
    browser.wait_until_gone("dialog");
}

#[test]
#[ignore = "needs Chromium"]
fn a_token_is_asked_for_kept_in_the_tab_and_sent() {
    let (server, [token]) = guarded(["ada --scope operator"]);
    let browser = Browser::open(&server.url);
    browser.fill("#token", &format!("wrong{ENTER}"));
    browser.wait_for("dialog", "does not accept that token");
    browser.click("Cancel");
    browser.wait_for("#trouble", "Choose Token");
    sign_in(&browser, &token);
    browser.wait_for("#cycles", "No offers yet");

    browser.reload();
    browser.wait_for("#minimum", "0.01 cpus");
    let kept = "[Object.values(sessionStorage), localStorage.length, document.cookie]";
    assert_eq!(browser.evaluate(kept, ""), json!([[token], 0, ""]));
    browser.fill("#minimum input", &format!("cpus:1{ENTER}"));
    browser.click("Apply");
    browser.wait_until_gone("dialog");
    browser.click("History");
    browser.wait_for("#history", "by ada");
    browser.assert_no_errors();
}

#[test]
#[ignore = "needs Chromium"]
fn a_slow_sign_in_does_not_count_as_a_slow_server() {
    let (server, [token]) = guarded(["ada --scope operator"]);
    let browser = Browser::open(&server.url);
    browser.wait_for("dialog", "needs a token");
    let pass_a_minute_and_note_pauses = "(() => {
        const [now, wait] = [performance.now.bind(performance), setTimeout];
        performance.now = () => now() + 60_000;
        window.pauses = [];
        window.setTimeout = (then, pause) => (pauses.push(pause), wait(then, pause));
    })()";
    browser.evaluate(pass_a_minute_and_note_pauses, "");
    browser.fill("#token", &format!("{token}{ENTER}"));
    browser.wait_for("#cycles", "No offers yet");
    assert_eq!(browser.evaluate("pauses[0]", ""), 2000);
}

#[test]
#[ignore = "needs Chromium"]
fn the_token_is_asked_for_again_after_a_dialog_that_is_slow_to_close() {
    let (server, [token]) = guarded(["ada --scope operator"]);
    let browser = Browser::open(&server.url);
    let delay_close_events = "addEventListener('close', (event) => {
        if (!event.isTrusted) return;
        event.stopPropagation();
        setTimeout(() => event.target.dispatchEvent(new Event('close')), 500);
    }, {capture: true})";
    browser.evaluate(delay_close_events, "");
    browser.click("Cancel");
    sign_in(&browser, &token);
    browser.wait_for("#cycles", "No offers yet");
    browser.assert_no_errors();
}

#[test]
#[ignore = "needs Chromium"]
fn each_scope_is_shown_only_what_will_work() {
    let (server, [operator, viewer, team, agent]) = guarded([
        "ada --scope operator",
        "vic --scope viewer",
        "team --scope framework --role eng --id f",
        "node --scope agent --id a1",
    ]);
    chopping_cluster(&server.with("authorization", &format!("Bearer {operator}")), "a1", "eng");
    let browser = Browser::open(&server.url);
    browser.fill("#token", &format!("{viewer}{ENTER}"));
    browser.wait_for("#paused", "by ada");
    assert_eq!(browser.count("#paused button"), 0);
    let only_looks = |shows| {
        browser.wait_for("dialog", shows);
        assert_eq!(browser.text("dialog button"), "Close");
        browser.wait_for("dialog", "A change needs an operator's");
        browser.click("Close");
        browser.wait_until_gone("dialog");
    };
    browser.click("Preview the fix");
    only_looks("The next cycle");
    browser.click("History");
    browser.click("Compare now with before version 2");
    only_looks("quotas.eng.limits.cpus");

    sign_in(&browser, &team);
    browser.wait_for("main", "This page needs a viewer's");
    assert_eq!(browser.text("nav"), "Overview Roles Queue Claims Tasks Jobs Usage Tuning Explain");
    browser.click("Overview");
    browser.wait_for("#cluster", "2 of 8");
    browser.click("Roles");
    browser.click("eng");
    browser.wait_for("#explanation", "Quota limit");
    browser.assert_no_errors();

    sign_in(&browser, &agent);
    browser.wait_for("main", "The token node has the scope agent");
    browser.assert_no_errors();
}
