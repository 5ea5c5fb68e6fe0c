//! A short form of a demangled C++ name, which still tells kernels apart.
//!
//! A portability layer launches every lambda through one template, so the names of its kernels agree in
//! their first few hundred characters. What differs is the lambda, and the function that it was written in.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::{clip, pattern, start_of_last_brackets};
use crate::model::without_parameters;

/// The function whose name ends a text, without its scopes and its parameters.
struct Function<'n> {
    identifier: &'n str,
    /// With their angle brackets. Empty if it is no template.
    template_arguments: &'n str,
}

impl<'n> Function<'n> {
    fn ending(text: &'n str) -> Self {
        let whole = without_parameters(text).trim_end();
        let arguments = start_of_last_brackets(whole, '<', '>').unwrap_or(whole.len());
        let (scoped, template_arguments) = whole.split_at(arguments);
        let scopes = scoped.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
        Self {
            identifier: &scoped[scopes.len()..],
            template_arguments,
        }
    }
}

/// The first lambda that a name holds, as `burn<2>::lambda#1`. That is the innermost, and so the user's own.
fn first_lambda(name: &str, most_in_arguments: usize) -> Option<String> {
    static LAMBDA: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"::(?:\{lambda(?:[^{}]|\{[^{}]*\})*?(?<number>#\d+)\}|(?<unnamed>\$_\d+))")
    });
    let first = LAMBDA.find(name)?;
    let scope = &name[..first.start()];
    // A lambda is often written in a class's call operator, and then the class is what tells.
    let scope = without_parameters(scope)
        .strip_suffix("::operator()")
        .unwrap_or(scope);
    let function = Function::ending(scope);
    let mut text = function.identifier.to_string();
    if function.template_arguments.len() <= most_in_arguments {
        text += function.template_arguments;
    }
    let mut end = first.start();
    for lambda in LAMBDA.captures_iter(name) {
        let whole = lambda.get(0)?;
        if !["", "::operator()"].contains(&without_parameters(&name[end..whole.start()])) {
            break;
        }
        match lambda.name("number") {
            Some(number) => text.extend(["::lambda", number.as_str()]),
            None => text.extend(["::", &lambda["unnamed"]]),
        }
        end = whole.end();
    }
    Some(text)
}

/// The name of a kernel or a function, in about `most` characters.
pub fn short_name(name: &str, most: usize) -> String {
    static SCOPE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:\b\w+|\(anonymous namespace\))::"));
    let outermost = Function::ending(name);
    if name.len() <= most {
        return clip(name, most).into();
    }
    let short = match first_lambda(without_parameters(name), most / 3) {
        Some(lambda)
            if outermost.template_arguments.contains("::{lambda")
                || outermost.template_arguments.contains("::$_") =>
        {
            let launched = format!("{}<{lambda}>", outermost.identifier);
            if launched.len() <= most {
                launched
            } else {
                lambda
            }
        }
        Some(lambda) => lambda,
        None if without_parameters(name).len() <= most || outermost.identifier.is_empty() => {
            without_parameters(name).to_string()
        }
        None => {
            let arguments = SCOPE.replace_all(outermost.template_arguments, "");
            format!("{}{arguments}", outermost.identifier)
        }
    };
    clip(&short, most).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    /// The name of AMReX's kernel for a lambda.
    fn launched(lambda: &str) -> String {
        let wrapper = format!(
            "std::enable_if<amrex::MaybeDeviceRunnable<{lambda}, void>::value, void>::type \
             amrex::ParallelFor<256, {lambda}>(amrex::Box const&, {lambda}&&)::{{lambda()#1}}"
        );
        format!("void amrex::launch_global<256, {wrapper}>({wrapper})")
    }

    #[test]
    fn kernels_behind_one_launcher_are_told_apart_by_their_lambdas() {
        for (lambda, short) in [
            (
                "burn(int*)::{lambda(int)#1}",
                "launch_global<burn::lambda#1>",
            ),
            (
                "Castro::hydro(double) const::{lambda(int, int)#12}",
                "launch_global<hydro::lambda#12>",
            ),
            (
                "void flux<2>(Array4<double>)::{lambda(int)#1}",
                "launch_global<flux<2>::lambda#1>",
            ),
            (
                "main::{lambda()#1}::operator()() const::{lambda(int)#2}",
                "launch_global<main::lambda#1::lambda#2>",
            ),
            (
                "Solver::operator()(int)::{lambda(int)#1}",
                "launch_global<Solver::lambda#1>",
            ),
            ("burn(int*)::$_3", "launch_global<burn::$_3>"),
        ] {
            assert_eq!(short_name(&launched(lambda), 50), short);
        }
    }

    #[test]
    fn other_names_lose_their_parameters_and_then_their_scopes() {
        assert_eq!(short_name("small(int*)", 50), "small(int*)");
        assert_eq!(
            short_name("sim::step(void (*)(int), double*)", 20),
            "sim::step"
        );
        let kokkos = "void Kokkos::Impl::launch<Kokkos::Impl::ParallelFor<sim::Burn> >(Kokkos::Impl::Driver)";
        assert_eq!(short_name(kokkos, 40), "launch<ParallelFor<Burn> >");
    }

    #[test]
    fn mutated_names_are_short() {
        for name in fuzz::mutated(&launched("bürn<é>(int*)::{lambda(int)#1}")) {
            assert!(short_name(&name, 40).chars().count() <= 43, "{name}");
        }
    }
}
