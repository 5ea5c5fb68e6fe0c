use proptest::prelude::*;

use super::known::Known;
use super::names::is_secret;
use super::*;

fn knowing(variables: &[(&str, &str)]) -> Known {
    let mut known = Known::default();
    for (name, value) in variables {
        known.learn_variable(name, value);
    }
    known
}

#[test]
fn a_setting_is_no_secret() {
    for (name, value) in [
        ("NUM_KEYS", "10000000"),
        ("MAX_TOKENS", "1.5e+100"),
        ("KEY_TYPE", "uint64_t"),
        ("KEY_TYPE", "std::uint64_t"),
        ("LLVM_PASS", "InstCombinePass"),
        ("TOKENIZER", "Qwen/Qwen2.5-7B-Instruct"),
        ("SORT_KEY", "distance"),
        ("TOKENIZER", "bert-base-uncased"),
        ("OPT_PASS", "loop-vectorize"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-Xq3/agent.71"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/keys/a.json"),
        ("HF_TOKEN", "short"),
        ("PATH_TO_MESH", "Zk3-fine-9x"),
    ] {
        assert!(!is_secret(name, value), "{name}");
    }
    for (name, value) in [
        ("DB_PASSWORD", "12345678"),
        ("hf_token", "opensesame"),
        ("WANDB_API_KEY", "open-sesame"),
        ("SSHPASS", "opensesame"),
        ("SLURM_JWT", "eyJhbGci.eyJl"),
        ("PRODUCT_KEY", "ABCD-EFGH-1234"),
        ("MAPS_KEY", "AIzaSyD4x9"),
        ("GITHUB_TOKEN_2", "ghp_16C7e42F29"),
        ("AWS_SECRET_ACCESS_KEY", "/JalrXUtn/K7MDENG"),
        ("HOOK", "https://example.org/T0/B1/x9Yz"),
    ] {
        assert!(is_secret(name, value), "{name}");
    }
}

#[test]
fn a_secret_is_found_by_how_it_is_written() {
    for (text, hidden) in [
        ("app --token abcd1234 -v", "app --token $ -v"),
        ("app --api-key='ab$d 1234'", "app --api-key='$'"),
        ("+ export HF_TOKEN=abcd1234", "+ export HF_TOKEN=$"),
        ("get https://me:abcd1234@a/b", "get https://me:$@a/b"),
        ("get https://me:pw@a/b", "get https://$@a/b"),
        ("/a?n=1&access_token=abcd1234&b", "/a?n=1&access_token=$&b"),
        ("Authorization: Bearer abcd1234", "Authorization: Bearer $"),
        (
            r#"{"password": "abcd1234", "access_token":"abcd1234"}"#,
            r#"{"password": "$", "access_token":"$"}"#,
        ),
        ("{'api_key': 'abcd1234'}", "{'api_key': '$'}"),
        (
            r#"{"Authorization": "Bearer abcd1234"}"#,
            r#"{"Authorization": "Bearer $"}"#,
        ),
        ("  password: opensesame", "  password: $"),
        (
            "aws_secret_access_key = abcd/1234",
            "aws_secret_access_key = $",
        ),
        ("curl -u me:abcd1234 a", "curl -u me:$ a"),
        (
            "cmake -DAPI_TOKEN:STRING=abcd1234",
            "cmake -DAPI_TOKEN:STRING=$",
        ),
        (
            "machine h login me password pw",
            "machine h login me password $",
        ),
        ("https://4f9a2c7d1e@a/1", "https://$@a/1"),
        (
            "https://hooks.a/T0/B1/x9Yz4Qw8Er2Ty6Ui",
            "https://hooks.a/T0/B1/$",
        ),
        ("PRIVATE-TOKEN: abcd1234", "PRIVATE-TOKEN: $"),
    ] {
        let hidden = hidden.replace('$', "$SECRET(hidden)");
        assert_eq!(shapes::hide(text), hidden);
        assert_eq!(shapes::hide(&hidden), hidden);
    }
    for text in [
        "app --token $HF_TOKEN --password \"$DB_PASSWORD\" --secret --verbose-flag",
        "app --sort-key Distance2 --private-key /etc/key.pem NUM_KEY=10000000",
        "unexpected token: 'namespace' in Token::operator_call, https://username@a docker -u 1000:1000",
        "f(token=self.next_token) ssh://git@example.org:22/a http://example.org:8080/@a",
    ] {
        assert_eq!(shapes::hide(text), text);
    }
}

#[test]
fn a_number_is_hidden_only_where_it_stands_alone() {
    let known = knowing(&[("PIN_PASSWORD", "12345678")]);
    let others = "a12345678f 0.12345678 123456789";
    assert_eq!(known.hide(others), others);
    assert_eq!(known.hide("pin=12345678."), "pin=$PIN_PASSWORD(hidden).");
}

#[test]
fn a_plain_word_is_not_hidden_inside_a_name() {
    let known = knowing(&[("POSTGRES_PASSWORD", "postgres")]);
    assert_eq!(
        known.hide("postgres_io postgres"),
        "postgres_io $POSTGRES_PASSWORD(hidden)"
    );
}

#[test]
fn a_secret_is_found_decoded_coloured_and_behind_a_short_flag() {
    let mut known = knowing(&[("DATABASE_URL", "pg://me:ab%40cd1234@a")]);
    known.learn_arguments(&["-u".into(), "me:wxyz5678".into()]);
    assert_eq!(
        known.hide("ab@cd1234 wxyz5678"),
        "$DATABASE_URL(hidden:decoded) $GPUBISECT_SECRET_1(hidden)"
    );
    learn_variables([("COLOUR_TOKEN".into(), "q7-tinted-9z".into())]);
    assert_eq!(
        hide("q7-\x1b[01;31m\x1b[Ktinted\x1b[m\x1b[K-9z"),
        "$COLOUR_TOKEN(hidden)"
    );
}

#[test]
fn json_keeps_its_numbers_its_words_and_its_signatures() {
    let variables = [("JSON_PASSWORD", "87654321"), ("JSON_SECRET", "wanderers")];
    learn_variables(variables.map(|(name, value)| (name.into(), value.into())));
    let json = r#"{"wanderers":87654321,"kind":"wanderers","run":"a \"87654321\""}"#;
    let hidden =
        r#"{"wanderers":87654321,"kind":"wanderers","run":"a \"$JSON_PASSWORD(hidden)\""}"#;
    assert_eq!(hide_in_json(json), hidden);
    assert_eq!(reveal_in_json(hidden), json);
    let signed = r#"{"signature":"no $JSON_SECRET(hidden)"}"#;
    assert_eq!(reveal_in_json(signed), signed);
}

#[test]
fn a_secret_of_the_command_line_is_given_a_variable() {
    let mut first = knowing(&[("HF_TOKEN", "abcd1234")]);
    let words = [
        "--token",
        "abcd1234",
        "--password",
        "it's long",
        "x://u:p@h",
    ];
    first.learn_arguments(&words.map(String::from));
    let line = r"abcd1234 'it'\''s long' x://u:p@h";
    let hidden = first.hide(line);
    assert_eq!(
        Vec::from_iter(variables_needed(&hidden)),
        ["GPUBISECT_SECRET_1", "GPUBISECT_SECRET_2", "HF_TOKEN"]
    );
    let mut second = knowing(&[("HF_TOKEN", "abcd1234")]);
    for (name, value) in first.variables_of_arguments() {
        second.learn_variable(&name, &value);
    }
    assert_eq!(second.reveal(&hidden), line);
}

#[test]
fn mutated_texts_never_show_a_known_secret() {
    let text = "app --token 'ab$d é234' q7-known-9z https://me:ab%4é0cd1234@a/b -u me:wxyz5678\n\
{\"password\": \"abcd1234\"} $A_TOKEN(hidden:url) machine h login me password pw";
    for text in crate::model::fuzz::mutated(text) {
        let mut known = knowing(&[("A_TOKEN", "q7-known-9z")]);
        assert!(
            !shapes::hide(&known.hide(&text)).contains("q7-known-9z"),
            "{text}"
        );
        known.learn_text("B_TOKEN", &text);
        known.learn_arguments(&Vec::from_iter(text.split(' ').map(String::from)));
        assert!(!known.hide(&text).contains("q7-known-9z"), "{text}");

        let json = serde_json::json!({"text": text}).to_string();
        assert!(
            serde_json::from_str::<serde_json::Value>(&hide_in_json(&json)).is_ok(),
            "{text}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_hidden_is_gone_and_is_revealed_as_it_was(
        first in "[g-z][ -~é]{8,20}[g-z]",
        second in "[g-z]{8,12}\n[g-z'\"]{8,12}",
        around in "[ -~]{0,12}",
    ) {
        let known = knowing(&[("A_TOKEN", &first), ("A_TOKEN", &second)]);
        let last_line = second.lines().last().unwrap();
        let text = format!("{around}{first}{around}{second} $A_TOKEN {first:?} {last_line}");
        let hidden = known.hide(&text);
        prop_assert!(!hidden.contains(&first) && !hidden.contains(last_line));
        prop_assert_eq!(known.hide(&hidden), hidden.clone());
        prop_assert_eq!(known.reveal(&hidden), text.as_str());
    }
}
