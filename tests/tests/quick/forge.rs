mod choosing;
mod github;
mod http;
mod local;
