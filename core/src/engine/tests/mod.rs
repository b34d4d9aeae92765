mod mutants;
mod paper;
mod repairs;
mod scenario;
mod schedules;
mod simulation;
