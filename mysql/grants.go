package mysql

import (
	"regexp"
	"slices"
	"strings"

	"cdcwatch/monitor/model"
)

// grantName has no quotes where sql_quote_show_create is off.
const grantName = "(\\*|`(?:``|[^`])+`|\"(?:\"\"|[^\"])+\"|[^ .`\"]+)"

var (
	grantLine  = regexp.MustCompile(`(?s)^(GRANT|REVOKE) (.+?) ON ` + grantName + `\.` + grantName + " ")
	columnList = regexp.MustCompile(`(?s)\(.*?\)`)
	likeSymbol = regexp.MustCompile(`(?s)\\?.`)
)

// grantsOf reads SHOW GRANTS, which unlike information_schema includes what comes through roles.
func grantsOf(lines []string) (grants model.Grants) {
	for _, line := range lines {
		parts := grantLine.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		// A privilege on some columns only is followed by brackets, and so matches none of these.
		holds := func(wanted ...string) bool {
			return slices.ContainsFunc(strings.Split(columnList.ReplaceAllString(parts[2], "()"), ", "), func(privilege string) bool {
				return privilege == "ALL PRIVILEGES" || slices.Contains(wanted, privilege)
			})
		}
		database, table := unquote(parts[3]), unquote(parts[4])
		grants.Binlog = grants.Binlog || database == "" && holds("REPLICATION SLAVE", "REPLICATION REPLICA")
		switch {
		case !holds("REFERENCES", "SELECT"):
		case parts[1] == "REVOKE":
			grants.Revoked = append(grants.Revoked, database)
		case database == "":
			grants.Columns = append(grants.Columns, model.GrantScope{})
		case table == "":
			grants.Columns = append(grants.Columns, model.GrantScope{Database: like(database).MatchString})
		default:
			grants.Columns = append(grants.Columns, model.GrantScope{Database: func(name string) bool { return name == database }, Table: table})
		}
	}
	return grants
}

// unquote is empty for a star.
func unquote(name string) string {
	if name == "*" {
		return ""
	} else if name[0] != '`' && name[0] != '"' {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], name[:1]+name[:1], name[:1])
}

func like(pattern string) *regexp.Regexp {
	return regexp.MustCompile("(?s)^" + likeSymbol.ReplaceAllStringFunc(strings.ToValidUTF8(pattern, "_"), func(symbol string) string {
		switch symbol {
		case "%":
			return ".*"
		case "_":
			return "."
		}
		return regexp.QuoteMeta(strings.TrimPrefix(symbol, `\`))
	}) + "$")
}
