mod choosing;
mod github;
mod github_conditions;
mod github_posts;
mod gitlab;
mod http;
mod local;
mod merge_rules;
