//! The overview.

use super::*;

#[test]
fn the_example_shows_as_a_graph_whose_numbers_move_and_leave_the_reader_alone() {
    let shop = Program::new(env!("CARGO_BIN_EXE_all-examples")).job("shop");
    let job = Watched::start(shop, "");
    let page = job.view("");
    page.sees("header", "healthy");
    page.until("/^[1-9].*\\/s$/.test(document.querySelector('.operator[title^=orders] .rate')?.textContent)");
    assert_eq!(page.count(".chain"), 5);
    assert_eq!(page.count(".canvas .wire.key"), 2);
    assert_eq!(page.count(".canvas .wire.broadcast"), 1);
    page.sees(".summary", "set by orders");
    page.until("document.querySelector('.chart polyline')?.points.length > 1");

    page.press(".operator", "to_euros", ENTER);
    page.sees(".panel .source", "order.amount.parse::<f64>()? * rate");
    assert_eq!(page.eval("location.hash"), "#flow=sales&operator=to_euros");

    // One figure is selected, and another shows that updates go on meanwhile.
    let select = "getSelection().selectAllChildren(document.querySelector('.summary dd'))";
    let reader = "[String(getSelection()), document.activeElement.tagName, scrollY]";
    page.eval(&format!("{select}, scrollTo(0, 40)"));
    let before = page.eval(reader);
    assert!(
        before[0] != "" && before[1] == "ASIDE" && before[2] == 40,
        "{before}"
    );
    let taken = "document.querySelectorAll('.panel dd')[1].textContent";
    for _ in 0..2 {
        page.until(&format!("{taken} != {}", page.eval(taken)));
    }
    assert_eq!(page.eval(reader), before);

    page.press(".panel", "", TAB);
    page.press("button:focus", "Close", ESCAPE);
    page.until("!document.querySelector('.panel')");
    page.sees(":focus", "to_euros");
    assert_eq!(page.errors(), NO_ERRORS);
}

/// Pairs of boxes that overlap, and points of lines that lie behind a box.
const COLLISIONS: &str = "(() => {
    const boxes = [...document.querySelectorAll('.chain')];
    const covers = (box, x, y) => x > box.offsetLeft && x < box.offsetLeft + box.offsetWidth
        && y >= box.offsetTop && y <= box.offsetTop + box.offsetHeight;
    const corners = boxes.map(box => ({ x: box.offsetLeft + 1, y: box.offsetTop, box }));
    const along = wire => Array.from({ length: 49 }, (_, at) => wire.getPointAtLength(wire.getTotalLength() * (at + 1) / 50));
    const points = [...corners, ...[...document.querySelectorAll('.canvas .wire')].flatMap(along)];
    return points.filter(point => boxes.some(box => box != point.box && covers(box, point.x, point.y))).length;
})()";

#[test]
fn forty_operators_are_laid_out_apart_and_an_outage_is_traced_to_its_call() {
    let job = Watched::job("sprawl");
    let page = job.view("flow=sprawl");
    page.sees(".graph h3", "40 operators");
    let names =
        "new Set([...document.querySelectorAll('.operator .name')].map(it => it.textContent)).size";
    assert_eq!(page.eval(names), 40);
    assert!(page.count(".canvas .wire") > 10);
    assert_eq!(page.eval(COLLISIONS), 0);

    job.program.write("outage", "");
    page.sees(".operator.bad", "breaker");
    let first = page.sees(".finding[open]", "first cause");
    assert!(
        first.contains("score(*item)?") && first.contains("connection refused"),
        "{first}"
    );
    page.click(".flows a", "backlog");
    page.sees(".chain.blocked", "pushed back");

    page.resize(375);
    page.until("innerWidth == 375 && document.documentElement.scrollWidth <= 375");
    assert_eq!(page.errors(), NO_ERRORS);
}

#[test]
fn a_restart_shows_its_closure_and_its_record() {
    let job = Watched::job("notes");
    let page = job.view("");
    page.sees(".graph h3", "3 operators");
    assert_eq!(page.count(".trouble"), 0);
    job.program.write("fatal", "");
    job.post("fire: in the hall");
    page.click(".finding summary", "sort failed");
    page.sees(".finding[open] .message", "no desk for fire");
    page.sees(".finding[open] .raised mark", "reject!");
    page.sees(".finding[open] .record", "fire: in the hall");
    page.click("a", "All restarts");
    page.sees(".restarts .finding[open]", "fire: in the hall");
    assert_eq!(page.errors(), NO_ERRORS);
}
