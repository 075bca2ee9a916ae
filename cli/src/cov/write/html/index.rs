//! The page that lists all files, by folder.

use std::collections::BTreeMap;

use super::{cells, document, escaped, page_name};
use crate::cov::model::Report;
use crate::cov::write::{headline, remarks};

pub fn write(report: &Report) -> String {
    let columns = report.total.columns();
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for file in &report.files {
        let label = file.label(&report.root);
        let (folder, name) = label.split_at(label.rfind('/').map_or(0, |at| at + 1));
        folders.entry(escaped(folder)).or_default().push((escaped(name), file));
    }

    let mut body = format!("<h1>Coverage</h1>\n<p>{}</p>\n", escaped(&headline(report)));
    body +=
        "<p><label><input type=\"checkbox\" id=\"grouped\" checked> Group by folder</label></p>\n";
    body += "<table id=\"index\" class=\"figures grouped\">\n<thead><tr>";
    let names = ["File"].into_iter().chain(columns.iter().map(|it| it.0));
    body.extend(names.map(|name| format!("<th><button>{name}</button></th>")));
    body += "</tr></thead>\n";
    for (folder, files) in &folders {
        let sum = files.iter().map(|(_, file)| file.figures).sum();
        let title = if folder.is_empty() { "./" } else { folder };
        body +=
            &format!("<tbody><tr class=\"folder\"><th>{title}</th>{}</tr>\n", cells(&sum, columns));
        for (name, file) in files {
            let (page, cells) = (page_name(file, report), cells(&file.figures, columns));
            body += &format!(
                "<tr><th><a href=\"{page}\"><span>{folder}</span>{name}</a></th>{cells}</tr>\n"
            );
        }
        body += "</tbody>\n";
    }
    body += &format!(
        "<tfoot><tr><th>Total</th>{}</tr></tfoot></table>\n",
        cells(&report.total, columns)
    );
    body.extend(
        remarks(report, str::to_owned).iter().map(|it| format!("<p>{}</p>\n", escaped(it))),
    );
    document("Coverage", "", &body)
}
