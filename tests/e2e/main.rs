//! The built binary, driven as its users drive it: real processes on loopback, and a scripted model.

mod batch;
mod branches;
mod budgets;
mod chat;
mod cluster;
mod commands;
mod demo;
mod documents;
mod eval;
mod events;
mod handovers;
mod keys;
mod model;
mod network_commands;
mod networks;
mod node;
mod people;
mod pharmacy;
mod providers;
mod recall;
mod requests;
mod task_commands;
mod tasks;
mod tools;
mod versions;
mod workflows;
