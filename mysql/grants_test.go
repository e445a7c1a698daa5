package mysql

import (
	"slices"
	"strings"
	"testing"

	"cdcwatch/monitor/model"
)

func TestGrantsOf(t *testing.T) {
	const all = "shop.a shop.b shop_1.a shopx1.a o`dd.a"
	for lines, want := range map[string]string{
		"": "",
		"GRANT PROCESS, REPLICATION CLIENT ON *.* TO `u`@`%`":                            "",
		"GRANT REPLICATION SLAVE, REPLICATION SLAVE ADMIN ON *.* TO 'u'@'%'":             "binlog",
		"GRANT REPLICATION SLAVE ADMIN ON *.* TO 'u'@'%'":                                "",
		"GRANT REFERENCES, REPLICATION REPLICA ON *.* TO u IDENTIFIED BY PASSWORD '*AB'": all + " binlog",
		"GRANT ALL PRIVILEGES ON *.* TO u WITH GRANT OPTION":                             all + " binlog",
		"GRANT ALL PRIVILEGES ON `shop`.* TO u":                                          "shop.a shop.b",
		`GRANT SELECT ON "shop"."b" TO u`:                                                "shop.b",
		"GRANT SELECT ON shop.b TO u":                                                    "shop.b",
		"GRANT SELECT ON `shop_1`.* TO u":                                                "shop_1.a shopx1.a",
		"GRANT SELECT ON `shop\\_1`.* TO u":                                              "shop_1.a",
		"GRANT SELECT ON `shop_1`.`a` TO u":                                              "shop_1.a",
		"GRANT SELECT ON `%1`.* TO u\nGRANT REFERENCES ON `o``dd`.* TO u":                "shop_1.a shopx1.a o`dd.a",
		"GRANT SELECT ON `sho.`.* TO u\nGRANT SELECT ON `(\xff\\`.* TO u":                "",
		"GRANT SELECT (`x`, `y`), INSERT ON `shop`.`a` TO u":                             "",
		"GRANT INSERT (x, select, y), UPDATE (x, SELECT, y) ON `shop`.`a` TO u":          "",
		"GRANT SELECT (`x`), REFERENCES ON `shop`.`a` TO u":                              "shop.a",
		"GRANT SELECT ON *.* TO u\nREVOKE SELECT ON `shop`.* FROM u":                     "shop_1.a shopx1.a o`dd.a",
		"GRANT SELECT ON *.* TO u\nREVOKE INSERT ON `shop`.* FROM u":                     all,
		"GRANT `r`@`%` TO u\nGRANT PROXY ON ''@'' TO u\nSET DEFAULT ROLE `r` FOR u":      "",
		"GRANT ALL PRIVILEGES ON PROCEDURE `shop`.`a` TO u":                              "",
	} {
		grants := grantsOf(strings.Split(lines, "\n"))
		got := slices.DeleteFunc(strings.Fields(all), func(table string) bool {
			database, name, _ := strings.Cut(table, ".")
			return !grants.Show(model.Table{Database: database, Name: name})
		})
		if grants.Binlog {
			got = append(got, "binlog")
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", lines, got, want)
		}
	}
}
