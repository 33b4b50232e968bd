mod algebra;
mod forms;
