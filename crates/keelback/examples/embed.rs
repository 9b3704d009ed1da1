//! A tour of embedding: `cargo run --release --example embed`.

#![forbid(unsafe_code)]

use keelback::{Capture, ClassEvent, Error, Instance, Interpreter, Object, Result, Serde, Trace, keyword};

/// Money that is kept in Rust.
#[keelback::class("bank.Account", subclassable)]
#[derive(Trace)]
struct Account {
    balance: u64,
    /// The collector sees these, so a cycle through an account is freed.
    listeners: Vec<Object>,
}

#[keelback::methods]
impl Account {
    #[new("balance=0")]
    fn new(balance: u64) -> Self {
        Self { balance, listeners: Vec::new() }
    }

    #[getter]
    fn balance(&self) -> u64 {
        self.balance
    }

    /// Have `listener` called with each amount that is taken out.
    #[method]
    fn watch(&mut self, listener: Object) {
        self.listeners.push(listener);
    }

    #[method]
    fn withdraw(&mut self, amount: u64) -> Result<()> {
        self.balance = self.balance.checked_sub(amount).ok_or_else(|| Error::new("ValueError", "not enough money"))?;
        self.listeners.iter().try_for_each(|listener| listener.call((amount,)))
    }
}

#[derive(Debug, serde::Serialize, serde::Deserialize)]
struct Order {
    item: String,
    count: u32,
}

fn main() -> Result<()> {
    // Run code, and call it.
    let python = Interpreter::new()?;
    python.set("shout", python.function(|text: String| text.to_uppercase())?)?;
    python.exec("def greet(name, *, mark='.'): return shout(f'hello, {name}{mark}')")?;
    let greeting: String = python.get("greet")?.call(("ada", keyword("mark", "!")))?;
    println!("{greeting}");

    // Values convert both ways: the standard types as they are, and any others through serde.
    python.set("order", Serde(Order { item: "rope".into(), count: 2 }))?;
    let (Serde(doubled), names): (Serde<Order>, Vec<String>) = python.eval("order | {'count': 4}, sorted(order)")?;
    println!("{doubled:?} has {names:?}");

    // A Rust struct is a class like any other: Python subclasses it, with a metaclass of its own.
    python.new_module("bank")?.set("Account", python.class::<Account>()?)?;
    python.exec(
        "import abc, bank\n\
         class Savings(bank.Account, metaclass=abc.ABCMeta):\n    \
             def __init__(self, owner):\n        \
                 super().__init__(balance=100)\n        \
                 self.watch(lambda amount: print(owner, 'took', amount))\n\
         savings = Savings('Ada')\n\
         savings.withdraw(30)",
    )?;
    let savings: Instance<Account> = python.get("savings")?.extract()?;
    println!("Rust sees a balance of {}", savings.with(|account| account.balance)?);

    // Errors cross in both directions, with tracebacks. Modules can come from memory.
    python.add_source("shop", "def buy(account):\n    account.withdraw(1000)")?;
    let refusal = python.import("shop")?.call_method::<()>("buy", (&savings,)).unwrap_err();
    println!("{refusal:?}");

    // The pure library is all there. The world outside is not, until it is granted.
    println!("{}", python.eval::<String>("__import__('json').dumps({'pi': round(22 / 7, 2)})")?);
    println!("{}", python.exec("open('notes.txt')").unwrap_err());

    // Capture the output, and watch the class mechanism at work.
    let output = Capture::default();
    let watched = Interpreter::builder().stdout(output.clone()).on_class_event(|event| {
        if let ClassEvent::Ordered { class, order } = event {
            println!("{class} is ordered {order:?}");
        }
    });
    watched.build()?.exec("class Flag(int): pass\nprint(Flag(7) + 1)")?;
    println!("captured {:?}", output.take());

    // Interpreters share nothing, so they run in parallel.
    let sum_below =
        |end: u64| std::thread::spawn(move || Interpreter::new()?.eval::<u64>(&format!("sum(range({end}))")));
    for thread in [1_000, 1_000_000].map(sum_below) {
        println!("a thread gives {}", thread.join().expect("it does not panic")?);
    }

    // A handle may outlive its interpreter.
    drop(python);
    println!("afterwards: {}", savings.get("balance").unwrap_err());
    Ok(())
}
