package alert

import "strings"

// A phrasebook is every line of a message in one language, with {blanks}.
type phrasebook map[string]string

var phrasebooks = map[string]phrasebook{"en": english, "es": spanish}

// numerals turns an English number into the language's own.
func (p phrasebook) numerals() *strings.Replacer {
	return strings.NewReplacer(",", p["thousands"], ".", p["decimal"])
}

var english = phrasebook{
	"level":                 "{provider}: {percent}% of {window}'s quota is used",
	"level resolved":        "Resolved: {provider} is down to {percent}% of {window}'s quota",
	"forecast":              "{provider}: on course to run out on {runs out}",
	"close call":            "{provider}: on course to use all of {window}'s quota, with nothing to spare",
	"forecast resolved":     "Resolved: {provider} is no longer about to run out",
	"exhausted":             "{provider}: {window}'s quota has run out",
	"exhausted by provider": "{provider} says that its quota is spent; calls are held until {held until}",
	"exhausted resolved":    "Resolved: {provider} has quota again",
	"spike":                 "{provider}: spend by {consumer} is running away",
	"spike detail":          "At this time it usually spends {usual} {unit} an hour.",
	"spike without history": "There is no history to compare with yet, but the quota cannot afford this rate.",
	"spike resolved":        "Resolved: spend by {consumer} at {provider} has slowed down",
	"spike paused resolved": "Resolved: {consumer} is paused, and no longer spends at {provider}",
	"silence":               "{provider}: nothing heard since {last heard}",
	"silence so far":        "{provider}: nothing has been heard",
	"silence resolved":      "Resolved: {provider} is being heard again",
	"drift":                 "{provider} counts {unexplained} {unit} more than Cupo does",
	"drift detail":          "Something may be calling it without asking Cupo. The balance includes the difference.",
	"drift resolved":        "Resolved: the balance at {provider} is accounted for",
	"store":                 "Cupo's store ({store}) is failing",
	"store detail":          "People are served; crawlers and jobs are slowed. Cause: {fault}",
	"store resolved":        "Resolved: Cupo's store ({store}) works again",
	"kv":                    "Cupo cannot update its copy in Workers KV: {fault}",
	"kv detail":             "Limits still hold and counting goes on. The copy catches up by itself.",
	"kv resolved":           "Resolved: Cupo's copy in Workers KV is being updated again",
	"kv exhausted":          "today's KV quota is spent",
	"kv unreachable":        "KV is unreachable",
	"trigger":               "Time to decide: {name}",
	"trigger detail":        "{metric} is {value}, {side} {threshold}. Days measured: {days} of {over}.",
	"drill":                 "[DRILL] {provider}: a test of this alert",
	"drill detail":          "This is only a drill. The figures are made up, and there is nothing to do.",

	"spender":         "Most of the last 10 minutes' spend is by {consumer}.",
	"balance":         "Balance: {remaining} of {max} {unit} left {window}, until {resets}",
	"rate":            "Rate: {rate} {unit} an hour",
	"runs out":        "Runs out: {runs out}",
	"may run out":     "Runs out: {runs out}, if this rate goes on",
	"nearly runs out": "Runs out: possibly from {runs out}",
	"ran out":         "Runs out: it already has",
	"lasts":           "Runs out: not before it resets",
	"owner":           "Owner: {owner}",
	"action":          "Action: {action}",
	"past action":     "The action was: {action}",

	"second": "this second", "minute": "this minute", "hour": "this hour", "day": "today", "week": "this week", "month": "this month",
	"consumer person": "people", "consumer crawler": "crawlers",
	"above": "above", "below": "below", "thousands": ",", "decimal": ".",
}

var spanish = phrasebook{
	"level":                 "{provider}: se ha usado el {percent} % del cupo de {window}",
	"level resolved":        "Resuelto: {provider} ha bajado al {percent} % del cupo de {window}",
	"forecast":              "{provider}: a este ritmo, el cupo se agota el {runs out}",
	"close call":            "{provider}: a este ritmo se usará todo el cupo de {window}, sin margen",
	"forecast resolved":     "Resuelto: el cupo de {provider} ya no está por agotarse",
	"exhausted":             "{provider}: se ha agotado el cupo de {window}",
	"exhausted by provider": "{provider} dice que su cupo está agotado; las llamadas se rechazan hasta el {held until}",
	"exhausted resolved":    "Resuelto: {provider} vuelve a tener cupo",
	"spike":                 "{provider}: el consumo de {consumer} se ha disparado",
	"spike detail":          "A esta hora suele consumir {usual} {unit} por hora.",
	"spike without history": "Aún no hay historial con el que comparar, pero el cupo no da para este ritmo.",
	"spike resolved":        "Resuelto: el consumo de {consumer} en {provider} ha bajado",
	"spike paused resolved": "Resuelto: {consumer} está en pausa y ya no consume en {provider}",
	"silence":               "{provider}: sin actividad desde el {last heard}",
	"silence so far":        "{provider}: no se ha recibido actividad",
	"silence resolved":      "Resuelto: {provider} vuelve a tener actividad",
	"drift":                 "{provider} cuenta {unexplained} {unit} más que Cupo",
	"drift detail":          "Puede que algo lo llame sin consultar a Cupo. El saldo ya incluye la diferencia.",
	"drift resolved":        "Resuelto: el saldo de {provider} ya está conciliado",
	"store":                 "El almacén de Cupo ({store}) está fallando",
	"store detail":          "Se atiende a las personas; los rastreadores y las tareas van más lentos. Causa: {fault}",
	"store resolved":        "Resuelto: el almacén de Cupo ({store}) vuelve a funcionar",
	"kv":                    "Cupo no puede actualizar su copia en Workers KV: {fault}",
	"kv detail":             "Los límites se mantienen y se sigue contando. La copia se pondrá al día sola.",
	"kv resolved":           "Resuelto: la copia de Cupo en Workers KV vuelve a actualizarse",
	"kv exhausted":          "se ha agotado la cuota de KV de hoy",
	"kv unreachable":        "KV no responde",
	"trigger":               "Es hora de decidir: {name}",
	"trigger detail":        "{metric} es {value}, {side} {threshold}. Días medidos: {days} de {over}.",
	"drill":                 "[SIMULACRO] {provider}: prueba de esta alerta",
	"drill detail":          "Es solo un simulacro. Las cifras son inventadas y no hay que hacer nada.",

	"spender":         "La mayor parte del consumo de los últimos 10 minutos es de {consumer}.",
	"balance":         "Saldo: quedan {remaining} de {max} {unit} para {window}, hasta el {resets}",
	"rate":            "Ritmo: {rate} {unit} por hora",
	"runs out":        "Se agota: {runs out}",
	"may run out":     "Se agota: {runs out}, si sigue este ritmo",
	"nearly runs out": "Se agota: posiblemente desde el {runs out}",
	"ran out":         "Se agota: ya se ha agotado",
	"lasts":           "Se agota: no antes de renovarse",
	"owner":           "Responsable: {owner}", //nolint:misspell // Spanish
	"action":          "Acción: {action}",
	"past action":     "La acción era: {action}",

	"second": "este segundo", "minute": "este minuto", "hour": "esta hora", "day": "hoy", "week": "esta semana", "month": "este mes",
	"consumer person": "las personas", "consumer crawler": "los rastreadores",
	"above": "por encima de", "below": "por debajo de", "thousands": ".", "decimal": ",",
}
