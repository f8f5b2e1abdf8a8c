//! The simulated GPU itself. Other topics use it as a judge.

mod algorithms;
mod cases;
mod faults;
mod instructions;
mod random_programs;
mod runtime;
mod verbs;
