//! CSV as people save it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;

#[test]
fn a_table_reads_the_same_however_it_is_laid_out() {
    for table in [
        "item_name,count\n\"a, b\",1\nc,2\n",
        "item_name;count\na, b;1\nc;2\n",
        "item_name\tcount\na, b\t1\nc\t2\n",
        "item_name|count\na, b|1\nc|2\n",
        "\"item_name\",\"count\"\r\n\"a, b\",\"1\"\r\n\"c\",\"2\"\r\n",
        "COUNT;Item Name\n1;a, b\n2;c\n",
        " Item-Name ;count \na, b;1\nc;2\n",
        "\"Item\nName\";count\na, b;1\nc;2\n",
        "count, item_name\n1, \"a, b\" \n2, c \n",
        "id;item_name;note;count\n7;a, b;x;1\n8;c;;2\n",
        "item_name;count;;\na, b;1;;\nc;2\n",
        "\n;\nitem_name;count\n\na, b;1\n;\n  \nc;2\n;\n",
        "Stock, by count\nMay 2024;\n\nitem_name;count\na, b;1\nc;2\n",
        "sep=;\nitem_name;count\na, b;1.0\nc; 2\n",
    ] {
        let ran = read_bytes(table, Files::csv::<Item>);
        assert_eq!(ran.output, [item("a, b", 1), item("c", 2)], "{table}");
        assert_eq!(ran.letters, [], "{table}");
    }
}

#[test]
fn a_cell_keeps_its_text() {
    let table = "count,item_name\n1,\"a \"\"b\"\"\r\n\nc\"\n2,5\" nail\n3, d \n4,\n";
    let names = ["a \"b\"\r\n\nc", "5\" nail", " d ", ""];
    let items = Vec::from_iter(names.into_iter().zip(1..).map(|(name, n)| item(name, n)));
    assert_eq!(read_bytes(table, Files::csv::<Item>).output, items);
}

#[test]
fn a_bad_row_costs_its_own_line_and_says_why() {
    for (row, cause) in [
        ("\"b,2", "not closed"),
        ("\"b\" c,2", "cell 1 goes on after its closing quote"),
        ("\"b\"c\"\",2", "cell 1 goes on after its closing quote"),
        ("b,c,2", "more cells than the table's 2"),
        ("b", "only 1 of the table's 2 cells"),
        ("b,", "make the field an `Option`"),
        ("b,NA", "`.null(\"NA\")`"),
        ("b,2.5", "column `count`: \"2.5\" is not a whole number"),
        ("b,2.000", "is not a whole number"),
        ("item_name,count", "repeats the header"),
        ("\u{feff}item_name,count", "repeats the header"),
    ] {
        let table = format!("item_name,count\na,1\n{row}\nc,3\n\"d\",4\n");
        let ran = read_bytes(table, Files::csv::<Item>);
        assert_eq!(
            ran.output,
            [item("a", 1), item("c", 3), item("d", 4)],
            "{row}"
        );
        assert_eq!(letters(&ran), [(3, text(row))]);
        assert_has(&ran.only_letter().failure.error, cause);
    }
}

#[test]
fn a_table_that_does_not_fit_is_refused_with_the_cause() {
    for (table, cause) in [
        (
            "item_name,total\na,1\n",
            "no column `count`; the header on line 1 has \"item_name\", \"total\"",
        ),
        ("a,1\nb,2\n", "`.no_header()`"),
        ("item_name:count\na:1\n", "`.delimiter(..)`"),
        ("item_name,Count,COUNT\na,1,2\n", "could both be `count`"),
        (
            "a,1\nitem_name,count\nb,2\n",
            "line 1 could be a title or a record",
        ),
    ] {
        let scratch = Scratch::new();
        assert_has(
            &refusal(Files::csv::<Item>(scratch.write("in", table))),
            cause,
        );
    }
}

#[test]
fn null_and_decimal_go_by_the_type_of_the_field() {
    type Row = (String, Option<String>, Option<f64>);
    let table = "country;note;price\nNA;NA;-\n1,5;1,5;1,5\n";
    let ran = read_bytes(table, |path| {
        Files::csv::<Row>(path).null("NA").null("-").decimal(',')
    });
    let priced = ("1,5".into(), Some("1,5".into()), Some(1.5));
    assert_eq!(ran.output, [("NA".into(), None, None), priced]);

    let ran = read_bytes("a;b;c\nx;y;NaN\n", Files::csv::<Row>);
    assert_has(&ran.only_letter().failure.error, "`.null(\"NaN\")`");
    let ran = read_bytes("a;b;c\nx;y;1,5\n", Files::csv::<Row>);
    assert_has(&ran.only_letter().failure.error, "`.decimal(',')`");
    let ran = read_bytes("a;b;c\nx;y;1.500\n", |path| {
        Files::csv::<Row>(path).decimal(',')
    });
    assert_has(&ran.only_letter().failure.error, "separates thousands");
}

#[test]
fn only_a_field_with_a_default_can_do_without_its_column() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Stock {
        #[serde(default)]
        shelf: u8,
        #[serde(alias = "qty", alias = "amount")]
        count: u8,
        is_sold: Option<bool>,
    }

    let ran = read_bytes("Is Sold,Qty\nTRUE,2\n", Files::csv::<Stock>);
    assert_eq!(
        ran.output,
        [Stock {
            shelf: 0,
            count: 2,
            is_sold: Some(true)
        }]
    );
    let scratch = Scratch::new();
    let source = Files::csv::<Stock>(scratch.write("in", "count,is_solt\n2,true\n"));
    assert_has(&refusal(source), "no column `is_sold`");
}

#[test]
fn a_row_can_be_a_map_or_have_no_header() {
    let ran = read_bytes("zip;n;x;none\n007;7;1.5;\n", Files::csv::<Value>);
    assert_eq!(
        ran.output,
        [json!({"zip": "007", "n": 7, "x": 1.5, "none": null})]
    );
    let ran = read_bytes("n,m\n1,2\n", Files::csv::<BTreeMap<String, String>>);
    assert_eq!(ran.output[0]["m"], "2");
    let ran = read_bytes("a:1\n", |path| {
        Files::csv::<Item>(path).no_header().delimiter(':')
    });
    assert_eq!(ran.output, [item("a", 1)]);
}

#[test]
fn a_title_is_not_taken_for_the_keys_of_a_map() {
    for title in [
        "Stock\n",
        "Stock;;\n",
        "# May\n# By count\n",
        "What;How many;\n",
    ] {
        let scratch = Scratch::new();
        let path = scratch.write("in", format!("{title}a;b;c\nx;1;2\ny;3;4\n"));
        assert_has(
            &refusal(Files::csv::<Value>(path)),
            "line 1 could be a title",
        );
    }
}

#[test]
fn an_empty_table_has_no_records() {
    for table in ["", "\n\n", "item_name,count", "item_name,count\n"] {
        let ran = read_bytes(table, Files::csv::<Item>);
        assert_eq!((ran.output, ran.letters), (vec![], vec![]), "{table:?}");
    }
}
