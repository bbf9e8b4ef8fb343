pub mod config;

pub mod forge;
