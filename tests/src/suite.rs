//! Turning each test into one trial for each mode that it applies to.

use std::sync::Mutex;
use std::time::Instant;

use libtest_mimic::{Arguments, Trial};

use crate::{Backend, Case, Cuda, Mode, Tested, backend, root};

/// A line for each test that has passed, with its seconds.
static TIMES: Mutex<Vec<String>> = Mutex::new(Vec::new());

#[derive(Default)]
pub struct Suite {
    trials: Vec<Trial>,
    /// Inside [`Self::thorough`].
    is_thorough: bool,
    /// How many trials `--quick` has left out.
    left_out: usize,
}

impl Suite {
    /// A test that runs on the stand-in and, in its CUDA modes, on a GPU.
    pub fn anywhere(
        &mut self,
        name: &str,
        applies: impl Fn(Mode) -> bool,
        test: impl Fn(&Case) -> Tested + Clone + Send + 'static,
    ) {
        self.add(
            name,
            |mode| applies(mode) && (backend() == Backend::StandIn || mode.language == Cuda),
            false,
            test,
        );
    }

    /// A test that runs nothing, or needs what only the stand-in can do.
    pub fn without_gpu(
        &mut self,
        name: &str,
        applies: impl Fn(Mode) -> bool,
        test: impl Fn(&Case) + Clone + Send + 'static,
    ) {
        let test = move |case: &Case| {
            test(case);
            Ok(())
        };
        self.add(name, |mode| applies(mode) && backend() == Backend::StandIn, false, test);
    }

    /// A test that is reported as ignored where there is no GPU.
    pub fn on_gpu(
        &mut self,
        name: &str,
        applies: impl Fn(Mode) -> bool,
        test: impl Fn(&Case) -> Tested + Clone + Send + 'static,
    ) {
        let name = format!("{name}::NEEDS_A_GPU");
        self.add(
            &name,
            |mode| applies(mode) && mode.language == Cuda,
            backend() == Backend::StandIn,
            test,
        );
    }

    /// A test that takes minutes, and is reported as ignored unless it is asked for.
    pub fn slow(&mut self, name: &str, applies: impl Fn(Mode) -> bool, test: fn(&Case)) {
        let test = move |case: &Case| {
            test(case);
            Ok(())
        };
        self.add(
            &format!("{name}::SLOW"),
            |mode| applies(mode) && backend() == Backend::StandIn,
            true,
            test,
        );
    }

    /// Adds tests that `scripts/test --quick` leaves out, since they are long or need more tools.
    pub fn thorough(&mut self, add: impl FnOnce(&mut Self)) {
        self.is_thorough = true;
        add(self);
        self.is_thorough = false;
    }

    fn add(
        &mut self,
        name: &str,
        applies: impl Fn(Mode) -> bool,
        ignored: bool,
        test: impl Fn(&Case) -> Tested + Clone + Send + 'static,
    ) {
        for mode in Mode::all().into_iter().filter(|&mode| applies(mode)) {
            if std::env::var_os("DEVSHADOW_TEST_QUICK").is_some()
                && (self.is_thorough || !mode.is_plain())
            {
                self.left_out += 1;
                continue;
            }
            let (name, test) = (format!("{name}::{mode}"), test.clone());
            let trial = Trial::test(name.clone(), move || {
                let (case, start) = (Case::new(&name, mode), Instant::now());
                let outcome = test(&case);
                TIMES
                    .lock()
                    .unwrap()
                    .push(format!("{:7.2} {name}\n", start.elapsed().as_secs_f64()));
                if outcome.is_ok()
                    && backend() == Backend::StandIn
                    && std::env::var_os("DEVSHADOW_TEST_KEEP").is_none()
                {
                    std::fs::remove_dir_all(&case.folder)?;
                }
                Ok(())
            });
            self.trials.push(trial.with_ignored_flag(ignored));
        }
    }

    pub fn run(self) -> ! {
        let count = |mark| self.trials.iter().filter(|trial| trial.name().contains(mark)).count();
        let (need_gpu, slow) = (count("::NEEDS_A_GPU"), count("::SLOW"));
        let arguments = Arguments::from_args();
        let conclusion = libtest_mimic::run(&arguments, self.trials);
        let mut times = TIMES.lock().unwrap();
        times.sort_by(|one, other| other.cmp(one));
        std::fs::write(root().join("build/test-times.txt"), times.concat()).unwrap();
        if self.left_out > 0 {
            println!("NOT RUN: {} tests that `--quick` leaves out.", self.left_out);
        }
        match backend() {
            Backend::StandIn if arguments.ignored => println!("NOT RUN: all but the slow tests."),
            Backend::StandIn => println!(
                "NOT RUN: {need_gpu} tests that need a GPU (`scripts/test-gpu`), and {slow} slow ones (`scripts/test --slow`)."
            ),
            Backend::Pack => println!("NOT RUN: these tests were only built."),
            Backend::Gpu | Backend::Check => {}
        }
        conclusion.exit()
    }
}
