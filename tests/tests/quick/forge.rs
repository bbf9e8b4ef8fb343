mod choosing;
mod github;
mod github_posts;
mod http;
mod local;
