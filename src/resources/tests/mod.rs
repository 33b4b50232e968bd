mod algebra;
mod forms;
pub mod grammar;
mod misread;
mod quantities;
