use stockade_ledger::account::{AccountKey, Credential, buyer_of};
use stockade_ledger::catalog::{Catalog, Command, Reply};
use stockade_ledger::{Batch, Ledger};

#[test]
fn a_login_is_one_buyer_however_it_is_typed() {
    for (logins, buyer) in [
        (["ann@example.com", " Ann@Example.COM ", "ａｎｎ＠example.com"], "stockade:ann@example.com"),
        (["+8613800138000", "+86 (138) 0013-8000", "＋８６13800138000"], "stockade:+8613800138000"),
    ] {
        assert_eq!(logins.map(|login| buyer_of(login).unwrap()), [buyer; 3]);
    }
    for wrong in
        ["", "ann", "@example.com", "ann@example", "ann@a@example.com", "a\u{200b}@example.com", "12345", "1+2345678"]
    {
        assert_eq!(buyer_of(wrong).unwrap_err().field, "login", "{wrong}");
    }
}

#[test]
fn wrong_passwords_bar_an_account_for_longer_each_time_until_the_right_one() {
    let (mut catalog, key) = (Ledger::new(Catalog::default()), AccountKey([1; 16]));
    let mut send =
        |now, command| catalog.apply(now, &Batch { deadline: now, commands: vec![command] }).replies.remove(0);
    let register = |salt| Command::Register(key, Credential { salt: [salt; 16], hash: [7; 32] });
    let [right, wrong] = [7, 8].map(|hash| move || Command::SignIn(key, Some([hash; 32])));
    assert_eq!([1, 1, 2].map(|salt| send(0, register(salt))), [Reply::Done, Reply::Done, Reply::Stale]);
    (0..4).for_each(|_| assert_eq!(send(0, wrong()), Reply::Stale));
    let mut now = 0;
    for seconds in [15, 30, 60, 120, 240, 480, 900, 900] {
        assert_eq!([send(now, wrong()), send(now, right())], [Reply::Stale, Reply::Barred { seconds }]);
        now += 1000 * i64::from(seconds);
    }
    assert_eq!([right(), wrong(), right()].map(|command| send(now, command)), [Reply::Done, Reply::Stale, Reply::Done]);
}
