mod github;
mod local;
