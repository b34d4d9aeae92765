mod hostile;
mod recorded;
mod reference;
mod rules;
